"""Gathers what is wrong with a file, so that all of it is reported at once."""

from typing import NoReturn

from ...errors import InvalidInput

_SHOWN = 100


class Problems:
    def __init__(self, file: str) -> None:
        self.file = file
        # A dict, because every instance of a for_each repeats its block's mistakes.
        self._found: dict[tuple[str, int, str], None] = {}

    def __len__(self) -> int:
        return len(self._found)

    def add(self, line: int, message: str, file: str | None = None) -> None:
        """Note a problem. Line 0 stands for input that has no lines."""
        self._found[self.file if file is None else file, line, message] = None
        if len(self._found) > _SHOWN:
            raise InvalidInput(f"{self._report()}\nThere may be more. Fix these first.")

    def stop(self, line: int, message: str, file: str | None = None) -> NoReturn:
        """Note a problem after which reading cannot go on, and raise."""
        self.add(line, message, file)
        raise InvalidInput(self._report())

    def raise_if_any(self) -> None:
        if self._found:
            raise InvalidInput(self._report())

    def _report(self) -> str:
        in_order = sorted(self._found, key=lambda each: (each[0] != self.file, each[0], each[1]))
        return "\n".join(located(*each) for each in in_order)


def located(file: str, line: int, message: str) -> str:
    """`shop.yaml:12: message`, on one line and without control characters."""
    place = f"{file}:{line}" if file and line else f"line {line}" if line else file
    text = f"{place}: {message}" if place else message
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
