"""The connection to the ledger, and the way its scripts are called."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import Any

import redis
from pydantic_core import PydanticSerializationError, from_json, to_json
from redis.exceptions import NoScriptError

from ..config.redis_checks import check_server
from ..config.redis_primary import NoPrimary, NotPrimary
from ..credentials import redacted
from ..errors import Unavailable
from .keys import FORMAT, key


class Fenced(Exception):
    """Another worker has the lease now, or decided about a schedule first. Nothing was stored."""


# Code that records an operation's errors must let these through, as it could not record them.
LEDGER_FAILURES = (Fenced, Unavailable, redis.RedisError)

_SCRIPTS = Path(__file__).with_name("scripts")
_BASE = _SCRIPTS / "shared" / "base.lua"
_REFUSALS = {
    "^OutOfMemory|OOM ": "is at its maxmemory. Raise it, or free memory",
    "MISCONF": "cannot write to its disk. Free space there",
    "NOREPLICAS": "has fewer replicas than its min-replicas-to-write. Bring them back",
    r"\bBUSY ": "is busy with a script, such as a backup or a restore. Wait for it to end",
    "^NoPermission|ACL failure|user executing the script": (
        "denies this user a command or a key. Give it the ACL `~* &* +@all -@admin`"
    ),
    "DB index is out of range": "has no such database. Check the number in MOORAGE_REDIS_URL",
    "not allowed in cluster mode|^Moved|^ClusterDown": (
        "runs in cluster mode. Point MOORAGE_REDIS_URL at a single primary"
    ),
}


def _payload(arguments: dict[str, Any]) -> bytes:
    try:
        return to_json(arguments)  # several times as fast as the standard library's
    except PydanticSerializationError:
        # Redis's JSON parser rejects an escaped lone surrogate, which a cloud's text may hold.
        return json.dumps(arguments, ensure_ascii=False).encode(errors="replace")


def encode(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


@cache
def script_source(name: str) -> str:
    """A script, after the shared parts that it uses."""
    (script,) = _SCRIPTS.glob(f"*/{name}.lua")
    return "\n".join(_with_parts(script).values())


def _with_parts(file: Path) -> dict[Path, str]:
    """The text of a file, after that of each part that its `-- uses:` line names, and of theirs."""
    text, parts = file.read_text(), {_BASE: _BASE.read_text()}
    for line in re.findall(r"^-- uses: (.*)$", text, re.MULTILINE):
        for part in line.split():
            parts |= _with_parts(_BASE.with_stem(part))
    return parts | {file: text}


@cache
def _digest(source: str) -> str:
    return sha1(source.encode(), usedforsecurity=False).hexdigest()


def _cause_of(error: redis.ResponseError) -> str | None:
    """redis-py turns a leading code into a class. From a script, Redis 6 leaves it as text."""
    said = f"{type(error).__name__}: {error}"
    return next((cause for sign, cause in _REFUSALS.items() if re.search(sign, said)), None)


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turn Redis's refusals into errors that say what to do."""
    try:
        yield
    except redis.AuthenticationError as error:
        raise Unavailable("Redis refused the password. Check MOORAGE_REDIS_URL.") from error
    except redis.BusyLoadingError as error:
        raise Unavailable(
            "Redis is still loading its data. Try again in a moment; runs then carry on."
        ) from error
    except NotPrimary as error:
        raise Unavailable(
            "Redis is a read-only replica. If it is failing over, try again in a moment; if not, "
            "point MOORAGE_REDIS_URL at the primary. Until then nothing new is sent to the cloud."
        ) from error
    except NoPrimary as error:
        raise Unavailable(
            f"No Sentinel names a primary: {error}. Check MOORAGE_REDIS_URL."
        ) from error
    except (redis.ConnectionError, redis.TimeoutError) as error:
        raise Unavailable(
            f"Redis cannot be reached: {str(error).rstrip('.')}. Check MOORAGE_REDIS_URL, and that "
            "Redis is running: it stops when its disk is full. Until it is back, nothing new is "
            "sent to the cloud."
        ) from error
    except redis.ResponseError as error:
        if not (cause := _cause_of(error)):
            raise
        raise Unavailable(
            f"Redis {cause}. Until then nothing new is sent to the cloud; runs then carry on."
        ) from error


class Store:
    """`clock` replaces Redis's own, for running in virtual time."""

    def __init__(self, client: redis.Redis, clock: Callable[[], float] | None = None) -> None:
        self.redis: Any = client  # its own annotations cannot tell sync from async
        self._clock = clock

    def call(self, script: str, **arguments: Any) -> dict[str, Any]:
        """For `ledger/` only, which has a typed function for each script."""
        source = script_source(script)
        given = {name: value for name, value in arguments.items() if value is not None}
        payload = _payload(given)
        now = repr(self._clock()) if self._clock else ""
        with explained_failures():
            # redis-py's `register_script` does the same, but was measured at 6 µs more a call.
            try:
                answer = self.redis.evalsha(_digest(source), 0, now, payload)
            except NoScriptError:
                answer = self.redis.eval(source, 0, now, payload)
        reply = from_json(answer) or {}
        if reply.get("refusal") == "fenced":
            raise Fenced
        return reply

    def now(self) -> float:
        if self._clock:
            return self._clock()
        seconds, microseconds = self.redis.time()
        return seconds + microseconds / 1e6

    def check_format(self) -> None:
        try:
            with explained_failures():
                check_server(self.redis)
                stored = int(self.redis.get(key("format")) or FORMAT)
        except (redis.RedisError, ValueError, AttributeError) as error:  # or replies of other types
            raise Unavailable(
                "The server does not work as Moorage needs Redis to: "
                f"{redacted(str(error))[:200]!r}. Point MOORAGE_REDIS_URL at the primary, "
                "and not at another service. Sentinels take a redis+sentinel:// URL."
            ) from None
        if stored > FORMAT:
            raise Unavailable(
                f"This ledger has format {stored}, and this Moorage reads up to {FORMAT}. "
                "Upgrade Moorage."
            )

    def take_slot(self, name: str, limit: int, window_seconds: float) -> float:
        """Count one call against a rate limit and answer 0, or answer the seconds to wait."""
        return self.call("take_slot", name=name, limit=limit, window=window_seconds)["wait"]
