"""Flower's options, its login, and the little of the environment that it gets."""

import os
import re
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..credentials import remember
from ..errors import InvalidInput, Unavailable
from .settings import Settings

LOGIN_VARIABLE = "FLOWER_BASIC_AUTH"
MOST_ROWS = 10_000
_LOGIN = re.compile(r"[!-9;-~]+:[ -~]+")
_HARMLESS = re.compile(
    r"PATH|HOME|LANG|LC_\w+|TZ|TMPDIR|PYTHON\w+|(DY)?LD_LIBRARY_PATH|SSL_CERT_\w+"
    r"|FLOWER_\w+|MOORAGE_LOG_\w+|MOORAGE_PUBLIC_URL"
)


def flower_options(home: Path, env: Mapping[str, str] = os.environ) -> dict[str, Any]:
    return {
        "basic_auth": flower_logins(home, env),
        "read_only": True,
        "enable_events": False,  # workers send them anyway, and obey no remote control
        "tasks_columns": "name,state,result,received,uuid",
        "natural_time": True,
        "max_tasks": _most_rows(env),
        "max_workers": 500,
        "purge_offline_workers": 300,
        "persistent": True,
        "db": str(_folder(home) / "history"),
        "state_save_interval": 30_000,
        "url_prefix": env.get("FLOWER_URL_PREFIX", "").strip("/ ") or None,
    }


def flower_logins(home: Path, env: Mapping[str, str] = os.environ) -> list[str]:
    """Each as `user:password`. Unless the environment gives some, one is made once and kept."""
    given = env.get(LOGIN_VARIABLE, "").strip()
    logins = [login.strip() for login in (given or _kept_login(home)).split(",")]
    if not all(map(_LOGIN.fullmatch, logins)):
        raise InvalidInput(
            f"{login_source(home, env)} must read user:password, in ASCII, "
            "with a comma between logins. Correct it, or remove it to have a login made."
        )
    remember(*logins, *(login.partition(":")[2] for login in logins))
    return logins


def login_source(home: Path, env: Mapping[str, str] = os.environ) -> str:
    return LOGIN_VARIABLE if env.get(LOGIN_VARIABLE, "").strip() else str(login_file(home))


def login_file(home: Path) -> Path:
    return _folder(home) / "login"


def flower_environment(settings: Settings, env: Mapping[str, str] = os.environ) -> dict[str, str]:
    """No cloud key, API token or `MOORAGE_SECRET_*`: Flower needs none, so it can leak none."""
    kept = {name: value for name, value in env.items() if _HARMLESS.fullmatch(name)}
    return kept | {
        "MOORAGE_REDIS_URL": settings.redis_url or "",
        "MOORAGE_HOME": str(settings.home),
        "MOORAGE_CONFIG": str(settings.config_path or ""),  # for the accounts' names
    }


def _kept_login(home: Path) -> str:
    path = login_file(home)
    try:
        if not path.exists():
            # Linked into place whole, so that two commands at once agree on one login.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                print(f"moorage:{secrets.token_urlsafe(18)}", file=draft, flush=True)
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_text(errors="replace").strip()
    except OSError as error:
        raise _unwritable(home, error) from None


def _folder(home: Path) -> Path:
    folder = home / "flower"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(home, error) from None
    return folder


def _unwritable(home: Path, error: OSError) -> Unavailable:
    return Unavailable(
        f"Cannot keep Flower's login and history in {home}: {error.strerror}. "
        "Set MOORAGE_HOME to a directory that you can write to."
    )


def _most_rows(env: Mapping[str, str]) -> int:
    text = env.get("FLOWER_MAX_TASKS", "").strip() or str(MOST_ROWS)
    if not re.fullmatch(r"[1-9][0-9]{0,6}", text):
        raise InvalidInput(f"FLOWER_MAX_TASKS is {text[:40]!r}. Use a whole number above 0.")
    return int(text)
