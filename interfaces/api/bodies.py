"""Request bodies. They are read as stack files are, so that 1.30 does not become 1.3."""

import json
from typing import Annotated, Literal, TypeVar

from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, Field

from ...service.access.request_bodies import Body, checked
from ...stacks.yaml.documents import parse_map
from ...stacks.yaml.problems import Problems
from .callers import Authenticated
from .limits import read_limited

M = TypeVar("M", bound=BaseModel)


class Approval(Body):
    plan_hash: str | None = Field(None, description="Approve only if this is still the plan.")


class Verdict(Body):
    assume: Literal["done", "not-done"] | None = Field(
        None, description="Whether a write whose outcome cannot be learned took effect."
    )
    operation: str | None = Field(None, description="The resource that `assume` is about.")


class OneCluster(Body):
    cluster: str = Field(description="Its name or id.", max_length=300)


class Override(Body):
    lasts: str = Field(description="For how long, from now.", examples=["2h"], max_length=30)
    reason: str = Field(description="It goes on the record.")


class Command(Body):
    text: str = Field(examples=["resize-pool dev default 3"])


async def _content(request: Request, _: Authenticated) -> bytes:
    """Only once the caller is known."""
    return await read_limited(request)


Content = Annotated[bytes, Depends(_content)]


def parsed(model: type[M], content: bytes) -> M:
    """No body stands for an empty object."""
    try:
        json.loads(content or b"{}", parse_int=str)
    except (ValueError, RecursionError) as error:
        why = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise HTTPException(400, f"The body is not JSON: {why}.") from None
    problems = Problems("")
    data = parse_map(content, problems)
    problems.raise_if_any()
    return checked(model, data)
