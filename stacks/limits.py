"""Bounds on a stack, well above real use, so that a mistake cannot exhaust a machine."""

FILE_BYTES = 16 * 2**20
NESTING = 100
# With references filled in. Storing adds levels, and pydantic reads back at most 200.
FILLED_NESTING = 180
RESOURCES = 50_000
DEPENDENCIES = 1_000_000
# In one file, and in one stack once variables, for_each and manifest files are filled in.
VALUES = 2_000_000
# Aliases may add this many values, and this many more for each value that is written out.
ALIASED_VALUES = 100_000
ALIASED_PER_WRITTEN = 50
CHARACTERS_PER_VALUE = 32


def weight(text: str) -> int:
    """How many values a text counts as."""
    return 1 + len(text) // CHARACTERS_PER_VALUE
