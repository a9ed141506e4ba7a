"""A JSON Schema of rollout files, for editors. It errs towards accepting; the loader decides."""

from typing import Any

from pydantic.json_schema import models_json_schema

from ...sdk.registry import ACTIONS, action_named
from ..conditions.model import Conditions
from ..loader.schema import Schema, with_other_spellings
from .model import AppliedStack, RolloutFile

_ALWAYS = {"const": "always"}


def rollout_schema() -> Schema:
    params = {"apply": AppliedStack} | {name: action_named(name) for name in ACTIONS}
    models = (RolloutFile, *params.values())
    places, shared = models_json_schema([(each, "validation") for each in models])
    definitions = {name: with_other_spellings(each) for name, each in shared["$defs"].items()}

    def take(model: Any) -> Schema:
        return definitions.pop(places[model, "validation"]["$ref"].rpartition("/")[2])

    root, stage = take(RolloutFile), definitions["Stage"]["properties"]
    for name in ("account", "region", "clusters", "tags", "version", "exclude"):
        stage[name]["anyOf"].append({"type": ["string", "number"]})
    for each in (stage, root["properties"]):
        each["window"]["anyOf"].append(_ALWAYS)
    root["properties"]["action"] |= {"anyOf": [{"enum": list(params)}, {"pattern": r"\$\{"}]}
    cases = [
        {
            "if": {"properties": {"action": {"const": name}}, "required": ["action"]},
            "then": {"properties": {"params": _without_cluster(take(model))}},
        }
        for name, model in params.items()
    ]
    return root | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A Moorage rollout",
        "patternProperties": {r"^(x-|\$schema$)": True},
        "allOf": cases,
        "$defs": definitions,
    }


def _without_cluster(params: Schema) -> Schema:
    """The rollout itself gives the cluster, the window and the health checks."""
    own = {"cluster", *Conditions.model_fields}
    return params | {
        "properties": {k: v for k, v in params["properties"].items() if k not in own},
        "required": [name for name in params.get("required", ()) if name not in own],
    }
