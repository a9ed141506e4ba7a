"""Files that a stack names. They are read with the stack, since a worker may be elsewhere."""

import glob
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from ..templates.rendering import Renderer
from ..yaml.composer import Unreadable
from ..yaml.documents import read_bytes
from ..yaml.problems import Problems
from ..yaml.tree import Map, size

MOST_MATCHES = 20_000


class ReadsFiles(ABC):
    """An optional base class for a kind that works on its attributes while the stack is read."""

    # The attributes that only `load` may set, each with a hint for a stack that writes it.
    # They are not searched for references.
    loaded_attributes: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def load(self, written: Map, inputs: "Inputs") -> Mapping[str, Any]:
        """Attributes to add or replace, as templates: pass a file's text through `escaped`."""


# Turns a file's content into data. It is also given the path, and the stack's line that names it.
FileParser = Callable[["Inputs", bytes, Path, int], Any]


class Inputs:
    """What `ReadsFiles.load` works with: the files beside the stack, and where to report."""

    def __init__(self, stack_file: Path | None, renderer: Renderer, problems: Problems) -> None:
        self._folder = stack_file.parent if stack_file else None
        self._stack_file = stack_file
        self._parsed: dict[tuple[Path, FileParser], tuple[Any, int]] = {}
        self.renderer, self.problems = renderer, problems
        self.warnings: dict[str, None] = {}  # in order, each once

    def expand(self, name: str, suffixes: tuple[str, ...], line: int) -> list[str]:
        """The files that a name, a folder or a glob stands for, in the order of their names.

        Only files with these suffixes count in a folder, and its own folders do not. The stack's
        own file never does.
        """
        name = name.replace("\\", "/")
        if self._folder is None or "\0" in name or os.path.isfile(self._folder / name):
            return [name]
        if name and os.path.isdir(self._folder / name):
            pattern, lacks = f"{glob.escape(name)}/*", f"holds no {', '.join(suffixes)} file"
        elif glob.escape(name) != name:
            pattern, lacks = name, "matches no file"
            suffixes = suffixes if name.endswith("*") else ("",)
        else:
            return [name]
        matches = glob.iglob(pattern, root_dir=self._folder, recursive=True)
        if len(found := list(islice(matches, MOST_MATCHES + 1))) > MOST_MATCHES:
            found, lacks = [], f"matches more than {MOST_MATCHES:,} names"
        files = [
            Path(each)
            for each in found
            if each.lower().endswith(suffixes) and not os.path.isdir(self._folder / each)
            if self._stack_file != self._folder / each
        ]
        if not files:
            self.problems.add(line, f"{self._folder / name} {lacks}. Check the path.")
        return [file.as_posix() for file in sorted(files)]

    def read(self, attribute: str, name: str, line: int, parser: FileParser, instead: str) -> Any:
        """What `parser` makes of a file, or None once a problem is reported.

        A stack that came by API or chat may read no file. It is told what to do `instead`.
        """
        if self._folder is None:
            fix = f"{instead}, or apply the stack from its file."
            self.problems.add(line, f"A stack that is not a file cannot use `{attribute}`. {fix}")
            return None
        path = self._folder / name.replace("\\", "/")
        if (path, parser) not in self._parsed:
            try:
                data = parser(self, read_bytes(path), path, line)
            except Unreadable as error:
                if error.line:
                    self.problems.add(error.line, error.message, str(path))
                else:
                    self.problems.add(line, f"{path}: {error.message}")
                data = None
            self._parsed[path, parser] = data, size(data)
        data, values = self._parsed[path, parser]
        self.renderer.spend(values, line)
        return data


def loaded_attributes(kind: object) -> Mapping[str, str]:
    return kind.loaded_attributes if isinstance(kind, ReadsFiles) else {}
