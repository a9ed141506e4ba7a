"""A working directory with a configuration, and a `terraform` command that is the stand-in."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any

from .configurations import Resources


def prepare(folder: Path, resources: Resources, **providers: dict[str, Any]) -> Path:
    """Gives the command."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "main.json").write_text(json.dumps({"resources": resources, "providers": providers}))
    command = folder / "terraform"
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -Pm {__package__} "$@"\n')
    command.chmod(0o755)
    return command
