"""Finds a resource's object: reads every page of its list, and picks."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs, quote, unquote_plus

import httpx

from ...errors import InvalidInput
from ...sdk.api import Answer, Call, CallFailed, Outcome
from ...sdk.kind import ParentMissing, StepContext
from ...transport.calls import Connection, unproven
from ...transport.redaction import one_line
from ...transport.session import MOST_PAGES
from .api import api_of, call_to
from .connection import UrlConnection
from .expressions import Expression, Picked, WrongShape
from .spec import HttpSpec
from .texts import Own, filled, path_of, spelled


class SeveralMatches(InvalidInput):
    pass


@dataclass(frozen=True)
class Live:
    """An object as the API gave it. Only its id and the declared outputs may be stored."""

    body: dict[str, Any]
    id: str
    own: Own
    answer: Answer

    def value(self, name: str, expression: Any, body: Any = None) -> Any:
        with read_with(name, self.answer):
            return Expression(expression, self.own).value(self.body if body is None else body)

    def holds(self, name: str, expression: Any) -> bool:
        with read_with(name, self.answer):
            return Expression(expression, self.own).holds(self.body)


@contextmanager
def read_with(name: str, answer: Answer) -> Iterator[None]:
    """An expression that meets the wrong shape makes a failed read, which proves nothing."""
    try:
        yield
    except WrongShape as error:
        failure = unproven(answer, f"`{name}` does not fit the answer: {error}")
        raise CallFailed(failure.answer, f"Compare `{name}` with what the API gives.") from None


class Finder:
    """Its answers hold for one attempt, as the reads do."""

    def __init__(self, context: StepContext[HttpSpec]) -> None:
        self._context, self._find = context, context.spec.find
        self._own: Own = {"key": context.spec.key}
        self._pick = Expression(self._find.pick, self._own)
        self._id = Expression(context.spec.id, self._own)
        self.may_have_slipped = False  # `live` is None, by pages between which an item can move

    @cached_property
    def connection(self) -> Connection:
        return self._context.cloud.connection(self._context.spec.connection, UrlConnection)

    @property
    def settle_seconds(self) -> float:
        return api_of(self.connection, self._context.spec.settle_seconds).settle_seconds

    @property
    def stale_seconds(self) -> float:
        return api_of(self.connection, self._context.spec.settle_seconds).stale_seconds

    def note_change(self, *, seen: bool = True) -> None:
        """For a while, a read may still show the object that this one took the place of."""
        seconds = self.stale_seconds + (0 if seen else self.settle_seconds)
        self._context.notes["fresh_from"] = str(self._context.cloud.moment + seconds)

    @property
    def may_be_stale(self) -> bool:
        return self._context.cloud.moment < float(self._context.notes.get("fresh_from", 0))

    @cached_property
    def live(self) -> Live | None:
        """None only when it is certainly absent."""
        pages = list(self._pages({}))
        matches = self._matches(pages)
        by_position = not (self._find.pages and self._find.pages.cursor)
        if not matches and len(pages) > 1 and by_position:
            # When an item is removed between two pages, another moves up and is on neither.
            again = list(self._pages({"cache-control": "no-cache"}))
            matches = self._matches(again)
            if not matches and self._listed_ids(pages) - self._listed_ids(again):
                raise unproven(again[0][0], "the list changed while its pages were read")
            self.may_have_slipped = not matches
        if len(matches) > 1:
            if self.may_be_stale and matches[0].answer is not matches[-1].answer:
                raise unproven(matches[-1].answer, "`find` picks objects on two of the pages")
            ids = one_line(", ".join(match.id for match in matches[:5]), 200)
            raise SeveralMatches(
                f"`find` picks {len(matches)} objects ({ids}), and must pick at most one. Remove "
                "those that should not be there, or make `pick` tell them apart."
            )
        return matches[0] if matches else None

    def _matches(self, pages: list[tuple[Answer, Picked]]) -> list[Live]:
        matches: list[Live] = []
        for answer, picked in pages:
            earlier = {match.id for match in matches}  # an item can move on to the next page
            found = (self._live(body, answer) for body in picked.objects)
            matches += [each for each in found if each.id not in earlier]
        for answer, picked in () if matches or not self._context.id else pages:
            if self._context.id in map(self.id_of, picked.undecided):
                raise unproven(answer, "the object is listed without a field that `pick` reads")
        return matches

    def _live(self, body: dict[str, Any], answer: Answer) -> Live:
        with read_with("id", answer):
            value = self._id.value(body)
            if type(value) not in (str, int) or value == "":
                raise WrongShape("it gives no text or whole number")
        return Live(body, str(value), {**self._own, "id": value}, answer)

    def id_of(self, item: Any) -> str | None:
        with suppress(WrongShape):
            return str(self._id.value(item))
        return None

    def _listed_ids(self, pages: list[tuple[Answer, Picked]]) -> set[str | None]:
        return {self.id_of(item) for _, picked in pages for item in picked.listed or ()}

    def _pages(self, headers: dict[str, str]) -> Iterator[tuple[Answer, Picked]]:
        headers |= {name: spelled(v) for name, v in filled(self._find.headers, self._own).items()}
        call = call_to(self.connection, "GET", path_of(self._find.get, self._own), headers=headers)
        asked, before = {call.path}, None
        while answer := self._read(call, first=len(asked) == 1):
            with read_with("pick", answer):
                picked = self._picked(answer)
            yield answer, picked
            with read_with("pages", answer):
                following = self._next(answer, picked)
            if following is None:
                return
            if following in asked or (picked.listed and picked.listed == before):
                raise _unusable(answer, "its next page is one that was read before")
            if len(asked) >= MOST_PAGES:
                raise _unusable(answer, f"it has more than {MOST_PAGES:,} pages")
            asked.add(following)
            call, before = replace(call, path=following), picked.listed

    def _picked(self, answer: Answer) -> Picked:
        # An address without a query names one object, and says by its status that there is none.
        if self._pick.is_whole_answer and answer.body == [] and "?" not in answer.call.path:
            raise WrongShape("it gives an empty list. If this address is a list's, pick `[]`")
        return self._pick.pick(answer.body)

    def _read(self, call: Call, *, first: bool) -> Answer | None:
        absent = self._find.absent
        if absent is None:  # for a list, a 404 may as well be a wrong path or a proxy's
            absent = [] if self._pick.searches else [404, 410]
        try:
            answer = self._context.cloud.read(call)
        except CallFailed as failure:
            if first and failure.answer.status in absent:
                return None
            raise
        if first and answer.status in absent:
            return None
        if first and answer.status == 404:
            raise ParentMissing(
                f"{answer}. Check the path. If that answer means that the object does not exist, "
                "add `absent: [404]` to `find`."
            )
        if answer.status == 404 or not answer.is_json:
            raise unproven(answer, "a page is missing" if answer.status == 404 else "it is empty")
        return answer

    def _next(self, answer: Answer, picked: Picked) -> str | None:
        """The path of the next page, or None after the last."""
        pages, path = self._find.pages, answer.call.path
        if not pages:
            header = {b"link": answer.headers.get("link", "").encode()}
            links = httpx.Response(200, headers=header).links
            nexts = (
                link for link in links.values() if "next" in link.get("rel", "").lower().split()
            )
            return next((self._followed(link["url"], answer) for link in nexts), None)
        if pages.more:
            more = Expression(pages.more, self._own).value(answer.body)
            if not isinstance(more, bool):
                raise WrongShape("`more` gives neither true nor false")
            if not more:
                return None
        if parameter := pages.offset or pages.number:
            if picked.listed is None:
                raise WrongShape("`pick` searches no list whose items could be counted")
            given = parse_qs(path.partition("?")[2]).get(parameter, [""])[0]
            now = int(given) if given.isdecimal() else 0 if pages.offset else 1
            step = len(picked.listed) if pages.offset else 1
            value = now + step if picked.listed else None
        else:
            value = Expression(pages.next or pages.cursor, self._own).value(answer.body)
        if value is None or value == "" or value is False:
            if pages.more:
                raise WrongShape("`more` is true, and no next page is named")
            return None
        if type(value) not in (str, int):
            raise WrongShape("the next page is named by neither a text nor a whole number")
        if pages.next:
            return self._followed(str(value), answer)
        return _with_parameter(path, parameter or pages.parameter or "", str(value))

    def _followed(self, link: str, answer: Answer) -> str:
        spec: UrlConnection = self.connection.spec
        if path := spec.path_of(link, answer.call.path):
            return path
        raise _unusable(answer, f"its next page is not on {spec.origin}, where credentials go")


def _with_parameter(path: str, name: str, value: str) -> str:
    route, _, query = path.partition("?")
    kept = [p for p in query.split("&") if p and unquote_plus(p.partition("=")[0]) != name]
    return f"{route}?{'&'.join([*kept, quote(name, safe='') + '=' + quote(value, safe='')])}"


def _unusable(answer: Answer, why: str) -> CallFailed:
    failure = replace(answer, outcome=Outcome.REFUSED, message=f"the list has no known end: {why}")
    return CallFailed(failure, "Say under `find.pages` how it goes on, or narrow it with a query.")
