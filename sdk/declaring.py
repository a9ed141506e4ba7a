"""Optional base classes for a kind that needs more from a stack file than plain attributes.

For secrets, see `TakesSecrets` in `sdk.secrets`. For files, `ReadsFiles` in `stacks.loader.inputs`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

# For each pattern that `described` was given, what a value must do to match it.
PATTERNS_IN_WORDS: dict[str, str] = {}


def described(pattern: str, in_words: str) -> str:
    """The pattern, for an attribute or a parameter. Its error will say "must `in_words`"."""
    PATTERNS_IN_WORDS[pattern] = in_words
    return pattern


class HasShorthands(ABC):
    """A kind whose entry in a stack may stand for further resources, called its parts."""

    # The names that `split` takes out before the spec sees the rest, each with its description.
    shorthands: ClassVar[Mapping[str, str]]

    @abstractmethod
    def split(self, attributes: dict[str, Any]) -> Mapping[str, tuple[str, dict[str, Any]]]:
        """Take the shorthands out of `attributes`, and give the parts that they stand for.

        They come as (kind, attributes) by address suffix, such as `name[key]`, and refer to
        this resource as `${self.id}`.
        """


class KeepsEmptyAttributes:
    """A kind for which a bare `name:` means something. For any other, it means "not declared"."""

    meaningful_when_empty: ClassVar[frozenset[str]]


class MayLeaveOut:
    """A kind whose attributes can be removed from a stack although their default is None."""

    removable: ClassVar[frozenset[str]]


class TakesInstances:
    """A kind with a list of blocks that the instances of a `for_each` resource can fill."""

    # By that attribute: each key of a block, and the instance's attribute or output that gives it.
    blocks_from_instances: ClassVar[Mapping[str, Mapping[str, str]]]


class IgnoresFields(ABC):
    """A kind for which `ignore_changes` may also name fields within its objects."""

    ignored_fields_attribute: ClassVar[str]  # the attribute that is given those paths

    @abstractmethod
    def check_field_path(self, text: str, attributes: Mapping[str, Any]) -> None:
        """Raise ValueError, with a sentence that says why, if it names no such field."""


class HasTerraformIds(ABC):
    """A kind that Terraform does not import by its `id` output alone."""

    @abstractmethod
    def terraform_ids(self, outputs: Mapping[str, Any]) -> Mapping[str, str]:
        """The id by which Terraform imports each of its objects, by a label for the object."""
