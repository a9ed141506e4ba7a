"""Finds what to build. The repository root is the package, which no build tool expects."""

import shutil
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# What a source archive needs beside the package, so that its tests can run.
_FOR_TESTS = (
    *("tests", "benchmarks", "docs", "examples", "deploy"),
    *("CONTRIBUTING.md", "constraints.txt", "Dockerfile", "docker-compose.yml"),
)


class FindSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        modules = [path for path in root.glob("*.py") if path.name != "hatch_build.py"]
        packages = [path.parent for path in root.glob("*/__init__.py")]
        parts = [*modules, *packages, root / "py.typed"]
        if version == "editable":
            # Type checkers follow a folder on the path, and not the usual import hook.
            links = root / ".editable" / "moorage"
            shutil.rmtree(links, ignore_errors=True)
            links.mkdir(parents=True)
            for part in [*parts, root / "examples"]:
                (links / part.name).symlink_to(Path("..", "..", part.name))
            return
        prefix, more = Path("moorage"), root.glob("examples/*.yaml")  # for `moorage demo`
        if self.target_name == "sdist":
            prefix, more = Path(), (root / name for name in _FOR_TESTS)
        for part in [*parts, *more]:
            for file in part.rglob("*") if part.is_dir() else [part]:
                inside = file.relative_to(root)
                unwanted = any(name.startswith((".", "__pycache__")) for name in inside.parts)
                if file.is_file() and not unwanted:
                    build_data["force_include"][str(file)] = str(prefix / inside)
