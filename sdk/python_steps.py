"""Steps in plain Python, for a service that is reached through its vendor's SDK.

Such a step's write is a `Call` like any other, so the intent, the settle window, consent and
read-only mode all apply. Only its sending differs: a function runs in place of an HTTP request.
"""

import logging
from collections.abc import Callable, Iterable
from functools import partial, wraps
from pathlib import Path
from traceback import extract_tb
from typing import ParamSpec, TypeVar

from ..credentials import redacted
from ..errors import InvalidInput
from ..transport.api import Advice, Api
from ..transport.calls import Answer, Call, CallFailed, Outcome
from ..transport.redaction import one_line
from .kind import ParentMissing
from .losses import Loss
from .steps import Effect, Look, Readiness, Seen, Send, Sent, Step

log = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")

# Asking again for an hour would not mend these.
_MISTAKES = (AssertionError, AttributeError, ImportError, LookupError, NameError, TypeError)
_SEE_LOG = "The worker's log has the details."


class Refused(Exception):
    """The service certainly did nothing, and will not until a person acts. People see the text."""


class NotTaken(Exception):
    """The service certainly did nothing, and may do it later, as after a rate limit."""

    def __init__(self, text: str = "", *, retry_after: float = 0) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class _Python(Api):
    name = "python"
    advice = Advice(unreachable=_SEE_LOG, refused="Correct that, and ask again.")

    def __init__(self, settle_seconds: float = 0, stale_seconds: float = 0) -> None:
        self.settle_seconds, self.stale_seconds = settle_seconds, stale_seconds


class _Result(Answer):
    def __str__(self) -> str:
        return f"{self.call} {self.code}{': ' if self.message else ''}{self.message.rstrip('.')}"


def python_step(
    name: str,
    *,
    find: Callable[[], str | bool | None],
    send: Callable[[], object],
    progress: Callable[[], Readiness] | None = None,
    effect: Effect = Effect.CHANGE,
    repeatable: bool = False,
    key: str = "",
    losses: Callable[[], Iterable[Loss]] | None = None,
    settle_seconds: float = 300,
    stale_seconds: float = 5,
    typical_seconds: float = 30,
    timeout_seconds: float = 90 * 60,
) -> Step:
    """A step whose write is `send()`, and whose effect `find()` sees without that call's answer.

    `find` gives the object's id for a create, and otherwise True, once the effect is there. If it
    raises, nothing is concluded. What `send` returns is dropped. If it raises, the write may have
    happened, unless the exception is `Refused` or `NotTaken`.

    `send` must make one write, with a timeout, and with the SDK's own retries turned off. A write
    that leaves no trace for `settle_seconds` pauses for a person, or if `repeatable`, is sent
    again. `stale_seconds` is how long a read may lag behind a write.
    """
    api = _Python(settle_seconds, stale_seconds)

    def look(sent: Sent | None) -> Look:
        if not (found := find()):
            return Send(Call(api, "send", f"for '{name}'", function=partial(_sent, send)))
        if effect is Effect.CREATE and not isinstance(found, str):
            raise InvalidInput(f"The `find` of '{name}' must give the object's id, as text.")
        return Seen(found if isinstance(found, str) else "")

    return Step(
        name=name,
        look=as_read(f"find for '{name}'", look),
        progress=progress and as_read(f"progress of '{name}'", progress),
        effect=effect,
        repeatable=repeatable,
        key=key,
        losses=losses and as_read(f"losses of '{name}'", losses),
        typical_seconds=typical_seconds,
        timeout_seconds=timeout_seconds,
    )


def as_read(what: str, function: Callable[P, R]) -> Callable[P, R]:
    """The same function, whose exceptions are failed reads."""

    @wraps(function)
    def reading(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except (CallFailed, InvalidInput, ParentMissing):
            raise
        except (Exception, SystemExit) as error:
            verb, _, rest = what.partition(" ")
            mistake = isinstance(error, _MISTAKES)
            outcome = Outcome.REFUSED if mistake else Outcome.UNKNOWN
            answer = _answer(Call(_Python(), verb, rest), error, outcome)
            raise CallFailed(answer, _SEE_LOG if mistake else "") from None

    return reading


def _sent(send: Callable[[], object], call: Call) -> Answer:
    try:
        send()
    except (Exception, SystemExit) as error:
        return _answer(call, error, Outcome.UNKNOWN)
    return _Result(call, Outcome.ACCEPTED, code="returned")


def _answer(call: Call, error: BaseException, otherwise: Outcome) -> Answer:
    code = f"raised {type(error).__name__}"
    if isinstance(error, Refused | NotTaken):
        text = one_line(redacted(str(error)))
        if isinstance(error, Refused):
            return _Result(call, Outcome.REFUSED, code=code, message=text)
        wait = error.retry_after
        return _Result(call, Outcome.NOT_TAKEN, code=code, message=text, retry_after=wait)
    log.warning("%s %s", call, code, exc_info=error)
    # Its text stays out of the ledger: a vendor's error may quote a credential.
    return _Result(call, otherwise, code=f"{code}{where_raised(error)}")


def where_raised(error: BaseException) -> str:
    """Such as ` at dns.py, line 31`: the first line outside Moorage. Empty if there is none."""
    ours = Path(__file__).parents[1]
    for frame in extract_tb(error.__traceback__):
        if not Path(frame.filename).is_relative_to(ours):
            return f" at {Path(frame.filename).name}, line {frame.lineno}"
    return ""
