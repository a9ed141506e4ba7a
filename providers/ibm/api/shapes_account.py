"""What Moorage relies on in the answers of Global Tagging and the Resource Manager."""

from typing import Any, Self

from pydantic import model_validator

from ....transport.calls import Call
from ....transport.shapes import Shape, Word


class Tag(Shape):
    name: Word


class Tags(Shape):
    items: list[Tag] | None = None
    total_count: int | None = None

    @model_validator(mode="after")
    def _lists_what_it_counts(self) -> Self:
        if self.items is None and self.total_count != 0:
            raise ValueError("has no list of items")
        return self


class Group(Shape):
    id: Word
    name: str


class Groups(Shape):
    resources: list[Group]


def shape_of(call: Call) -> Any | None:
    return {"/v3/tags": Tags, "/v2/resource_groups": Groups}.get(call.path)
