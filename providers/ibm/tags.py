"""User and access tags, which Global Tagging keeps by CRN, apart from the object itself.

A stack touches only the tags that it declares or last declared: billing and policy tools add
their own. With none on either side no call is made, so the key needs no access to tagging.

A kind declares `tags: Tags = tags_attribute()`, and perhaps `access_tags` likewise, puts
`**live_tags(context, crn)` in the attributes that it reads, and ends its `apply` with
`yield from tag_steps(context, read_crn)`.
"""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from ...sdk.attributes import Change, attribute
from ...sdk.inventory import normal_tag
from ...sdk.kind import StepContext
from ...sdk.steps import Look, Seen, Send, Sent, Step, Waiting
from ...transport.calls import Answer, Call, CallFailed, Outcome
from .api.services import TAGGING

if TYPE_CHECKING:
    from ...transport.session import Cloud

# The largest page, and also the most user tags that one object can have.
_MOST_TAGS = 1000
_MOST_ACCESS_TAGS = 250
_TYPES = {"tags": "user", "access_tags": "access"}


def _checked(tags: list[str]) -> list[str]:
    for tag in tags:
        if not re.fullmatch(r"[a-z0-9 _.:-]{1,128}", normal_tag(tag)):
            raise ValueError(
                f"{tag!r} is not a tag: use 1 to 128 letters, digits, spaces and _ - . :"
            )
    return _at_most(_MOST_TAGS, sorted({normal_tag(tag) for tag in tags}))


def _checked_for_access(tags: list[str]) -> list[str]:
    for tag in tags:
        if not re.fullmatch(r"[^:]+:[^:]+", normal_tag(tag)):
            raise ValueError(f"{tag!r} is not an access tag: write it as key:value")
    return _at_most(_MOST_ACCESS_TAGS, tags)


def _at_most(most: int, tags: list[str]) -> list[str]:
    if len(tags) > most:
        raise ValueError(f"an object can have {most:,} of these tags, not {len(tags):,}")
    return tags


Tags = Annotated[list[str], AfterValidator(_checked)]


def tags_attribute() -> Any:
    return attribute("User tags. Those that others attach are left alone.", Change.UPDATE, [])


def access_tags_attribute() -> Any:
    field = attribute("Access tags, as `key:value`, that the account has.", Change.UPDATE, [])
    field.metadata.append(AfterValidator(_checked_for_access))
    return field


def read_tags(cloud: "Cloud", crn: str, tag_type: str = "user") -> list[str]:
    """Every tag of one type that an object has, in normal form."""
    query = {"attached_to": crn, "tag_type": tag_type, "limit": str(_MOST_TAGS)}
    call = Call(TAGGING, "GET", "/v3/tags", query)
    if (body := cloud.get(call)) is None:  # an object without tags gets an empty list
        raise CallFailed(Answer(call, Outcome.UNKNOWN, 404))
    return sorted({normal_tag(item["name"]) for item in body.get("items") or ()})


def live_tags(context: StepContext[Any], crn: str | None) -> dict[str, list[str]]:
    """For `Found.attributes`: those of the stack's tags that the object has now."""
    live = {}
    for name, tag_type in _TYPES.items():
        if hasattr(context.spec, name):
            ours = _tags_of(context.spec, name) | _tags_of(context.previous, name)
            attached = read_tags(context.cloud, crn, tag_type) if ours and crn else []
            live[name] = [tag for tag in attached if tag in ours]
    return live


def tag_steps(context: StepContext[Any], read_crn: Callable[[], str | None]) -> Iterator[Step]:
    """Attach the declared tags, then detach those that are no longer declared."""
    for name in _TYPES:
        wanted = _tags_of(context.spec, name)
        for verb, tags in (
            ("attach", wanted),
            ("detach", _tags_of(context.previous, name) - wanted),
        ):
            if tags and name in context.changes:
                yield _step(context.cloud, read_crn, verb, name, tags)


def _tags_of(spec: Any, name: str) -> set[str]:
    return set(getattr(spec, name, ()))


def _step(
    cloud: "Cloud", read_crn: Callable[[], str | None], verb: str, name: str, tags: set[str]
) -> Step:
    query = {"tag_type": _TYPES[name]}

    def look(_: Sent | None) -> Look:
        if not (crn := read_crn()):
            return Waiting("its CRN cannot be read yet")
        attached = set(read_tags(cloud, crn, _TYPES[name]))
        if not (left := tags - attached if verb == "attach" else tags & attached):
            return Seen()
        body = {"tag_names": sorted(left), "resources": [{"resource_id": crn}]}
        return Send(Call(TAGGING, "POST", f"/v3/tags/{verb}", query, body))

    return Step(
        name=f"{verb} {name.replace('_', ' ')}",
        look=look,
        classify=lambda answer: Outcome.REFUSED if _failure(answer) else None,
        advise=_failure,
        typical_seconds=5,
    )


def _failure(answer: Answer) -> str:
    """Global Tagging answers 200 and reports a failure inside the body."""
    results = answer.body.get("results") if isinstance(answer.body, dict) else None
    for result in results if isinstance(results, list) else ():
        if isinstance(result, dict) and result.get("is_error") in (True, "true"):
            return f"Global Tagging says: {result.get('message') or 'the tags were not changed'}."
    return ""
