"""What a manifest's steps remember within one operation."""

from typing import Any, TypedDict

from ....sdk.kind import StepContext
from ..manifest_spec import ManifestSpec

ManifestContext = StepContext[ManifestSpec]


class Preparations(TypedDict):
    hand_over: list[str]  # the keys of the objects that have fields to be handed to us
    remake: dict[str, str]  # by key: the uid of each object that has to be made again


class ManifestMemo(TypedDict, total=False):
    # False for an operation that format 1 began. That took one object at a time, and must go on so.
    in_waves: bool
    may_exist: bool  # when it began, some of its objects were owned or could be adopted
    routes: dict[str, list[Any]]  # by "KIND in API_VERSION": the fields of its `Route`
    prepared: dict[str, Preparations]  # by the name of the step that found them
    crd_changed: bool  # this operation has applied a CRD
    refused_at: dict[str, float]  # by object key: the first of a series of refusals
    ready: list[str]  # the objects that have been seen ready
    doomed: list[list[str]]  # the key and uid of each object to delete, in order


def memo_of(context: ManifestContext) -> ManifestMemo:
    memo: ManifestMemo = context.memo
    memo.setdefault("in_waves", not memo)
    return memo
