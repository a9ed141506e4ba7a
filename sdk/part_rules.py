"""What a plug-in's part must be like, so that no schema, command or run can trip over it later."""

import inspect
import json
import re
from typing import Any

from ..transport.api import Api
from .action import Action
from .attributes import Spec
from .kind import Kind
from .secrets import SecretShape

# What the layers above use for themselves. A test keeps these in step with them.
RESOURCE_OPTIONS = frozenset(
    [
        "kind",
        "for_each",
        "depends_on",
        "timeout",
        "timeouts",
        "ignore_changes",
        "adopt",
        "protect",
        "moved_from",
        "resource_group_name",
    ]
)
COMMANDS = frozenset(
    [
        "apply",
        "destroy",
        "check",
        "help",
        "clusters",
        "runs",
        "show",
        "approve",
        "pause",
        "resume",
        "cancel",
        "skip",
        "retry",
        "override",
    ]
)
COMMAND_OPTIONS = frozenset(
    [
        "action",
        "account",
        "region",
        "dry_run",
        "yes",
        "detach",
        "idempotency_key",
        "debug_http",
        "json",
        "help",
    ]
)


class UnusablePart(TypeError):
    """Says what to change in it."""


def check_part(sort: str, name: str, part: Any) -> None:
    checks = {"kinds": _kind, "actions": _action, "apis": _api, "secret_shapes": _secret_shape}
    if sort in checks:
        checks[sort](name, part)


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnusablePart(otherwise)


def _subclass(name: str, part: Any, base: type, separator: str) -> None:
    is_one = isinstance(part, type) and issubclass(part, base)
    _require(is_one, f"it must be a subclass of moorage.sdk.{base.__name__}")
    _require(
        re.fullmatch(rf"[a-z][a-z0-9{separator}]*", name),
        f"give it a `name` of lower-case letters, digits and {separator}",
    )
    _require(getattr(part, "name", None) == name, f"its class must have `name = {name!r}`")
    missing = ", ".join(sorted(part.__abstractmethods__))
    _require(not inspect.isabstract(part), f"its class lacks {missing}")


def _kind(name: str, part: Any) -> None:
    _subclass(name, part, Kind, "_")
    spec: Any = getattr(part, "spec", None)
    _require(isinstance(spec, type) and issubclass(spec, Spec), "set `spec` to a subclass of Spec")
    _require(
        isinstance(getattr(part, "outputs", None), dict),
        "set `outputs` to a map from each output's name to its description",
    )
    for attribute, field in spec.model_fields.items():
        extra = field.json_schema_extra
        declared = isinstance(extra, dict) and "x-change" in extra
        _require(declared, f"declare {spec.__name__}.{attribute} with attribute()")
        _require(attribute not in RESOURCE_OPTIONS, f"every resource has `{attribute}`; rename it")
    _require(type(part.version) is int and part.version > 0, "`version` counts from 1")
    _require(
        part.version == 1 or part.migrate is not Kind.migrate,
        f"at version {part.version} it needs a `migrate` method",
    )
    _storable(spec)
    part()


def _action(name: str, part: Any) -> None:
    _subclass(name, part, Action, "-")
    _require(name not in COMMANDS, "a command has that name; rename it")
    for parameter in part.model_fields:
        _require(parameter not in COMMAND_OPTIONS, f"every action has `{parameter}`; rename it")
    _storable(part)


def _storable(model: type[Spec]) -> None:
    """Its values go through the ledger as JSON, and must come back as they were."""
    for name, field in model.model_fields.items():
        _require(not (field.alias or field.validation_alias), f"`{name}` must have no alias")
    _require(
        '"writeOnly": true' not in json.dumps(model.model_json_schema()),
        "its fields are stored, so none may be a secret. Take that from a connection, or from "
        "the worker's environment",
    )


def _api(name: str, part: Any) -> None:
    _require(isinstance(part, Api), "it must be an instance of moorage.sdk.Api")
    _require(getattr(part, "name", None) == name, f"it must have `name = {name!r}`")
    # Ownership is recorded by account, so a newly installed plug-in must not rename it.
    _require(not part.names_account, "only a built-in API may set `names_account`")


def _secret_shape(name: str, part: Any) -> None:
    _require(isinstance(part, SecretShape), "it must be a SecretShape")
