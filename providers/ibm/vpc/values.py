"""Attribute types that several VPC kinds share."""

import re
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from ....sdk.attributes import Change, Spec, attribute


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise ValueError(
            f"{text!r} is not a VPC name: use up to 63 lower-case letters, digits and hyphens, "
            "with a letter first and no hyphen last"
        )
    return text


def cidr(text: str) -> str:
    try:
        network = IPv4Network(text, strict=False)
    except ValueError:
        raise ValueError(f"{text!r} is not an IPv4 range such as 10.0.0.0/24") from None
    if str(network) != text:
        raise ValueError(f"{text!r} is not a range in CIDR form: did you mean {network}?")
    return text


def address(text: str) -> str:
    try:
        return str(IPv4Address(text))
    except ValueError:
        raise ValueError(f"{text!r} is not an IPv4 address such as 10.0.0.4") from None


def _bare_id(text: str) -> str:
    # `@address` stands for a parent that is created in the same call.
    return text if text.startswith("@") else text.rpartition("/")[2]


def _as_list(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list) else [value]


def _without_empty(blocks: list[BaseModel]) -> list[BaseModel]:
    return [block for block in blocks if block.model_dump(exclude_defaults=True)]


B = TypeVar("B", bound=BaseModel)

Name = Annotated[str, AfterValidator(_name)]
Cidr = Annotated[str, AfterValidator(cidr)]
Id = Annotated[str, Field(min_length=1)]
Ids = Annotated[list[Id], Field(min_length=1), AfterValidator(lambda ids: sorted(set(ids)))]
# Terraform writes the id of a pool or listener as `<load balancer>/<id>`.
ChildId = Annotated[str, AfterValidator(_bare_id)]
Port = Annotated[int, Field(ge=1, le=65535)]
# A nested block: a map, or Terraform's list of one. One that holds only defaults is no block.
Block = Annotated[
    list[B], Field(max_length=1), BeforeValidator(_as_list), AfterValidator(_without_empty)
]


class Nested(BaseModel):
    """The content of a block."""

    model_config = Spec.model_config


def resource_group_attribute() -> Any:
    return attribute("The resource group's id. Default: the stack's.", Change.RECREATE, None)


def overlap(one: str | None, other: str | None) -> bool:
    """Of two ranges. One that is not known overlaps nothing."""
    return bool(one and other and IPv4Network(one).overlaps(IPv4Network(other)))
