"""What the guard reads of a Terraform project: its provider blocks, workspace and state."""

import json
import os
import re
import shlex
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from ....service.guard.receipts import Words, words_of

STATE_SECONDS = 120
_PROGRAMS = re.compile(r"(terraform|tofu|opentofu)([-_.]?v?\d[\d.]*)?")
_STRING = r'"(?:\\.|[^"\\\n])*"'
_COMMENT = re.compile(rf"({_STRING})|/\*.*?\*/|(?:#|//)[^\n]*", re.DOTALL)
_BLOCK = re.compile(
    rf'\bprovider\s+"?ibm[\w-]*"?\s*\{{((?:{_STRING}|\{{[^{{}}]*\}}|[^{{}}"])*+)\}}'
)
_ARGUMENT = re.compile(r"(\w+)\s*=[ \t]*([^\n]*)")
_LOCKED = re.compile(r'/ibm-cloud/ibm"\s*\{\s*version\s*=\s*"(\d+)\.(\d+)', re.IGNORECASE)

# An argument's value is None where it is an expression, which only Terraform can work out.
ProviderBlock = Mapping[str, str | None]


class StateUnread(Exception):
    """Says why, and never quotes the state."""


@dataclass(frozen=True)
class Project:
    command: Sequence[str]
    env: Mapping[str, str]
    state_command: Sequence[str] = ()

    @property
    def is_terraform(self) -> bool:
        return bool(_PROGRAMS.fullmatch(Path(self.command[0]).name))

    @cached_property
    def folder(self) -> Path:
        chosen = (each.partition("=")[2] for each in self._chdir)
        return Path(next(chosen, ".")).resolve()

    @property
    def _chdir(self) -> list[str]:
        early = takewhile(lambda each: each.startswith("-"), self.command[1:])
        return [each for each in early if self.is_terraform and each.startswith("-chdir=")]

    @property
    def _data(self) -> Path:
        return self.folder / (self.env.get("TF_DATA_DIR") or ".terraform")

    @property
    def scope(self) -> str:
        """With the host, since machines that share a Redis may have the same folders."""
        workspace = self.env.get("TF_WORKSPACE") or _text(self._data / "environment").strip()
        return f"{socket.gethostname()}:{self.folder} ({workspace or 'default'})"

    @property
    def provider_version(self) -> tuple[int, int] | None:
        locked = _LOCKED.search(_text(self.folder / ".terraform.lock.hcl"))
        return (int(locked[1]), int(locked[2])) if locked else None

    @cached_property
    def provider_blocks(self) -> list[ProviderBlock]:
        folders = {self.folder}
        with suppress(ValueError, LookupError, TypeError):
            modules = json.loads(_text(self._data / "modules" / "modules.json"))["Modules"]
            folders.update((self.folder / each["Dir"]).resolve() for each in modules)
        files = sorted(path for folder in folders for path in folder.glob("[!.]*"))
        return [block for path in files for block in _blocks_in(path)]

    def state_ids(self) -> set[Words]:
        """The state holds secrets, so only its ids are kept. Raises StateUnread."""
        command = self._state_command()
        try:
            pulled = subprocess.run(
                command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=STATE_SECONDS,
                check=True,
            ).stdout
            # With no state yet, Terraform prints nothing.
            resources = json.loads(pulled)["resources"] if pulled.strip() else []
            return {
                words_of(instance["attributes"]["id"])
                for resource in resources
                if resource.get("mode") != "data"
                for instance in resource.get("instances", ())
                if isinstance(instance.get("attributes", {}).get("id"), str)
            }
        except (OSError, subprocess.SubprocessError):
            raise StateUnread(f"`{shlex.join(command)}` failed") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise StateUnread(f"`{shlex.join(command)}` did not print a state") from None

    def _state_command(self) -> Sequence[str]:
        if self.state_command:
            return self.state_command
        extra = (value for name, value in self.env.items() if name.startswith("TF_CLI_ARGS"))
        elsewhere = re.search(r"(^|\s)--?state(-out)?\b", " ".join([*self.command, *extra]))
        if elsewhere or not self.is_terraform:
            raise StateUnread("no --state says how to print this command's state")
        return [self.command[0], *self._chdir, "state", "pull"]


def _blocks_in(path: Path) -> Iterator[ProviderBlock]:
    if path.name.endswith((".tf", ".tofu")):
        for body in _BLOCK.findall(_COMMENT.sub(lambda found: found[1] or "", _text(path))):
            arguments = ((name, value.strip()) for name, value in _ARGUMENT.findall(body))
            yield {name: _literal(value) for name, value in arguments if value != "null"}
    elif path.name.endswith((".tf.json", ".tofu.json")):
        with suppress(ValueError, TypeError, AttributeError):  # Terraform will say what is wrong
            for providers in _listed(json.loads(_text(path)).get("provider", {})):
                for block in _listed(providers.get("ibm", [])):
                    yield {name: _literal(json.dumps(value)) for name, value in block.items()}


def _listed(value: object) -> list:
    return value if isinstance(value, list) else [value]


def _literal(written: str) -> str | None:
    return written[1:-1] if re.fullmatch(r'"[^"$%\\]*"', written) else None


def _text(path: os.PathLike[str]) -> str:
    try:
        return Path(path).read_text("utf-8-sig", "replace")
    except OSError:
        return ""
