"""Reads a cron expression and its time zone, or refuses them with a spelling that works.

cronsim finds the times. By itself it would take a sixth field to mean that the first is seconds.
"""

import re
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError

from ...durations import duration_seconds
from ...suggestions import quoted, suggestion

_FORM = 'Give minute, hour, day, month and weekday, as in "0 20 * * mon-fri"'
_LONGEST = 500
_CRON_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class _Field(NamedTuple):
    label: str
    values: range
    names: tuple[str, ...] = ()

    def shortened(self, word: str) -> str:
        """`Tuesday` and `tues` are both `tue`."""
        known = len(word) > 3 and any(name.startswith(word.lower()) for name in self.names)
        return word[:3].lower() if known else word

    def number(self, text: str) -> int | None:
        short = [name[:3] for name in self.names]
        if text.lower() in short:
            return self.values[short.index(text.lower())]
        return int(text) if text.isdecimal() else None

    def spelled(self, value: int) -> str:
        return self.names[self.values.index(value)][:3] if self.names else str(value)


_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday"
_DAY = _Field("day", range(1, 32))
_WEEKDAY = _Field("weekday", range(7), tuple(_WEEKDAYS.split()))
_FIELDS = (
    _Field("minute", range(60)),
    _Field("hour", range(24)),
    _DAY,
    _Field("month", range(1, 13), tuple(_MONTHS.split())),
    _WEEKDAY,
)


class _Unclear(Exception):
    """Its text is the cause. `spellings` may be what was meant, by when each would be."""

    def __init__(self, cause: str, spellings: dict[str, str] | None = None, advice: str = _FORM):
        super().__init__(cause)
        self.spellings, self.advice = spellings or {}, advice


def checked_cron(text: str) -> str:
    """The five fields, as cronsim is to read them."""
    try:
        return _read(text)
    except _Unclear as unclear:
        working = ((when, _working(each)) for when, each in unclear.spellings.items())
        offers = ", or ".join(f'"{each}" {when}'.strip() for when, each in working if each)
        advice = f"Write {offers}" if offers else unclear.advice
        raise ValueError(f"{quoted(text)} is not a cron expression ({unclear}). {advice}") from None


def checked_timezone(name: str) -> str:
    known = _timezones()
    if name.lower() not in known:
        hint = suggestion(name, known.values())
        hint = hint if hint.startswith("Did") else "Give a name such as Europe/Berlin or UTC"
        raise ValueError(f"there is no time zone {quoted(name)}. {hint}")
    return known[name.lower()]


@cache
def _timezones() -> dict[str, str]:
    return {each.lower(): each for each in sorted(available_timezones())}


def _working(text: str) -> str | None:
    """This spelling, mended further if it has more faults than one."""
    try:
        _read(text)
    except _Unclear as unclear:
        return _working(unclear.spellings[""]) if "" in unclear.spellings else None
    return text


def _read(text: str) -> str:
    if len(text) > _LONGEST:
        raise _Unclear("it is too long")
    words = text.split()
    if zone := re.fullmatch(r"\s*(?:CRON_)?TZ=[\"']?([\w/+-]*)[\"']?\s*(.*)", text, re.I | re.S):
        rest = _working(zone[2]) if "=" not in zone[2] else None
        advice = f'Write `cron: "{rest or "0 20 * * *"}"` and `timezone: {zone[1] or "UTC"}`'
        raise _Unclear("the time zone has a field of its own", advice=advice)
    if words and words[0].startswith("@"):
        return _read_word(words)
    if len(words) > len(_FIELDS):
        raise _too_many(words)
    if len(words) < len(_FIELDS):
        raise _Unclear("it has fewer than five fields")
    expression = " ".join(_read_field(words, place) for place in range(len(_FIELDS)))
    try:
        next(CronSim(expression, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        raise _Unclear(str(error).lower() or "it never fires") from None
    return expression


def _read_word(words: list[str]) -> str:
    word = words[0].lower()
    if word == "@every":
        spelling = _every(duration_seconds("".join(words[1:])))
        raise _Unclear("slots fall at times of day, not at intervals", {"": spelling})
    if word == "@reboot":
        raise _Unclear("a slot falls at a time, and not when a worker starts")
    if word not in _CRON_WORDS:
        raise _Unclear("there is no such word", advice=f"Use {', '.join(_CRON_WORDS)}. Or: {_FORM}")
    if words[1:]:
        raise _Unclear("something follows the word", {"": word})
    return _CRON_WORDS[word]


def _every(seconds: float) -> str:
    """Empty unless the interval divides an hour or a day."""
    for unit, whole, form in ((60, 60, "*/{} * * * *"), (3600, 24, "0 */{} * * *")):
        if any(seconds == unit * each for each in range(1, whole) if whole % each == 0):
            return form.format(int(seconds // unit)).replace("*/1 ", "* ")
    return {24 * 3600: "@daily", 7 * 24 * 3600: "@weekly"}.get(int(seconds), "")


def _too_many(words: list[str]) -> _Unclear:
    closed_up = re.sub(r" ?([,-]) ?", r"\1", " ".join(words))
    if len(closed_up.split()) == len(_FIELDS):
        return _Unclear("a field has a space in it", {"": closed_up})
    first_five, after_seconds = " ".join(words[:5]), " ".join(words[1:6])
    if not re.fullmatch(r"\d{4}", words[5]) and not _working(f"0 0 * * {words[5]}"):
        return _Unclear("something follows its five fields", {"": first_five})
    spellings = {"if it starts with the minute": first_five}
    if "?" in words and re.search(r"\d", words[4]):
        spellings = {}  # Amazon's cron and Quartz count Sunday as 1, so a number would shift
    if not ("?" in words and re.search(r"\d", words[5])):
        spellings["if it starts with seconds"] = after_seconds
    return _Unclear(f"it has {len(words)} fields, and cron has five: no seconds or year", spellings)


def _read_field(words: list[str], place: int) -> str:
    field = _FIELDS[place]
    if words[place] == "?" and field in (_DAY, _WEEKDAY):
        return "*"
    terms = re.sub(r"[A-Za-z]+", lambda word: field.shortened(word[0]), words[place]).split(",")
    read = []
    for number, term in enumerate(terms):
        try:
            read.append(_read_term(field, term))
        except _Unclear as unclear:
            if "" in unclear.spellings:
                mended = ",".join([*terms[:number], unclear.spellings[""], *terms[number + 1 :]])
                unclear.spellings[""] = " ".join([*words[:place], mended, *words[place + 1 :]])
            raise
    return ",".join(read)


def _read_term(field: _Field, term: str) -> str:
    """What is plainly wrong is left for cronsim to refuse."""
    parts = re.fullmatch(r"(\*|\w+)(?:-(\w+))?(?:/(\d+))?", term)
    if not parts or not (step := int(parts[3] or 1)):
        return term
    if step > len(field.values):
        raise _Unclear(
            f"the {field.label} starts again after {field.values[-1]}, so it has no step of {step}",
            advice='List the times, as in "0 0,12 * * *", in several schedules if need be',
        )
    first, last = field.number(parts[1]), field.number(parts[2] or "")
    if field is _WEEKDAY and first and last == 0:
        return f"{first}-7" + (f"/{step}" if parts[3] else "")  # a week may end on Sunday
    if field is _WEEKDAY and first is not None and parts[3] and not parts[2]:
        days = ",".join(map(field.spelled, range(first % 7, 7, step)))
        raise _Unclear(
            "a step counts days, not weeks, and crons differ on where it ends", {"": days}
        )
    if first is None or last is None or first <= last:
        return term
    if field is _WEEKDAY and first == 7:
        return term.replace(parts[1], "0", 1)
    if first not in field.values or last not in field.values:
        return term
    around = [*range(first, field.values.stop), *range(field.values.start, last + 1)]
    raise _Unclear(
        f"the range {term} runs backwards", {"": ",".join(map(field.spelled, around[::step]))}
    )
