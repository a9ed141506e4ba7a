"""A cluster's managed add-ons. Each has a key of its own, so undeclared ones are never touched."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict
from urllib.parse import unquote

from pydantic import field_validator
from pydantic_core import from_json

from .....errors import InvalidInput
from .....sdk.attributes import Change, Spec, attribute
from .....sdk.bodies import dig
from .....sdk.checks import Check, Planned
from .....sdk.kind import Found, OneOf, Place, StepContext, key
from .....sdk.losses import Loss, deletion
from .....sdk.steps import Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Answer, Call, Outcome, path
from ..checks.kubernetes_access import Administrator
from ..reads.calls import doubt, get, given, listing, says_nothing, text, write
from ..reads.clusters import Cluster, cluster_list, require_cluster
from .base import InIksCluster

if TYPE_CHECKING:
    from .....transport.session import Cloud

_TIMING: dict[str, Any] = {"typical_seconds": 180, "timeout_seconds": 45 * 60}
_EXAMPLE = 'a JSON object, such as {"osdSize": "200Gi"}'


class Addon(Spec):
    name: str = attribute("Such as `cluster-autoscaler`.", Change.UPDATE, min_length=1)
    version: str | None = attribute("Default: the service's choice.", Change.UPDATE, None)
    parameters_json: str | None = attribute(
        "A JSON object of install options. Needs `version`; cannot change once installed.",
        Change.UPDATE,
        None,
    )

    @field_validator("parameters_json")
    @classmethod
    def _is_an_object(cls, value: str | None) -> str | None:
        if not value:
            return None
        try:
            parameters = from_json(value)  # unlike `json.loads`, it bounds the nesting
        except ValueError as error:
            why = "is nested too deeply" if "recursion" in str(error) else f"is not JSON ({error})"
            raise ValueError(f"{why}; it must be {_EXAMPLE}") from None
        if not isinstance(parameters, dict):
            raise ValueError(f"must be {_EXAMPLE}")
        return json.dumps(parameters, sort_keys=True)


class AddonsSpec(Spec):
    cluster: str = attribute("The cluster's name or id.", Change.RECREATE, min_length=1)
    addons: list[Addon] = attribute(
        "The add-ons to keep installed. One that leaves this list is removed.",
        Change.UPDATE,
        min_length=1,
    )
    resource_group_id: str | None = attribute("The cluster's resource group.", Change.LOCAL, None)
    manage_all_addons: bool = attribute(
        "Always false: add-ons that are not listed are left alone.", Change.LOCAL, False
    )

    @field_validator("manage_all_addons")
    @classmethod
    def _only_those_listed(cls, manage_all: bool) -> bool:
        if manage_all:
            raise ValueError(
                "Moorage never removes an add-on that it did not list; set it to false"
            )
        return manage_all

    @field_validator("addons")
    @classmethod
    def _each_once(cls, addons: list[Addon]) -> list[Addon]:
        names = [addon.name for addon in addons]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"add-on {twice} is listed twice; remove one")
        return addons


class AddonsMemo(TypedDict, total=False):
    dropped: list[str]  # the add-ons to remove, in order
    removing: str  # the one that was last seen installed, and whose removal was then sent


class Addons(InIksCluster[AddonsSpec]):
    """Managed add-ons of a cluster. Add-ons that this resource never listed are left alone."""

    name = "ibm_container_addons"
    spec = AddonsSpec
    grouped = True
    outputs: ClassVar = {
        "id": "The cluster's id.",
        "versions": "The installed version of each listed add-on, by name.",
    }

    def locate(self, cloud: "Cloud", spec: AddonsSpec) -> Place:
        return require_cluster(cloud, spec.cluster).place("addons")

    def read(self, context: StepContext[AddonsSpec]) -> Found | None:
        installed, facts = _installed(context), context.place.facts
        declared = [addon.name for addon in context.spec.addons]
        dropped = [name for name in _owned(context) if name not in declared]
        if not any(name in installed for name in (*declared, *dropped)):
            return None
        work = [
            f"update {addon.name} from {text(live, 'version')} to {addon.version}"
            if live
            else f"install {addon.name}"
            for addon in context.spec.addons
            if not _has_version(live := installed.get(addon.name), addon)
        ]
        versions = {n: text(installed[n], "version") for n in declared if n in installed}
        return Found(
            facts["cluster_id"],
            {"cluster": OneOf(facts["cluster_id"], facts["cluster_name"])},
            {"id": facts["cluster_id"], "versions": versions},
            unfinished="; ".join([*work, *(f"remove {name}" for name in dropped)]),
            unlike_parts={
                f"addons[{addon.name}]": (versions.get(addon.name), addon.version or "installed")
                for addon in context.spec.addons
                if not _has_version(installed.get(addon.name), addon)
            },
        )

    def checks(self, planned: Planned) -> Iterable[Check]:
        if planned.context and planned.action != "none":
            yield Administrator(Cluster.from_facts(planned.context.place.facts), "changing add-ons")

    def check(self, context: StepContext[AddonsSpec], found: Found | None) -> None:
        if context.action == "delete":
            return
        installed = _installed(context)
        before = (
            {addon.name: addon for addon in context.previous.addons} if context.previous else {}
        )
        for addon in context.spec.addons:
            if (live := installed.get(addon.name)) is None:
                _options(context.cloud, addon)
                continue
            allowed = dig(live, "allowed_upgrade_versions") or []
            # Terraform reinstalls instead, which can take a storage add-on's data with it.
            reinstall = f"To reinstall {addon.name}, apply without it, then with it again"
            if not _has_version(live, addon) and addon.version not in allowed:
                raise InvalidInput(
                    f"add-on {addon.name} cannot go from {text(live, 'version')} to "
                    f"{addon.version} in place (it can go to: {', '.join(allowed) or 'none'}). "
                    f"{reinstall}"
                )
            if before.get(addon.name, addon).parameters_json != addon.parameters_json:
                raise InvalidInput(f"parameters_json is read only on install. {reinstall}")

    def losses(self, context: StepContext[AddonsSpec]) -> Iterable[Loss]:
        kept = () if context.action == "delete" else [addon.name for addon in context.spec.addons]
        dropped = (name for name in _owned(context) if name not in kept)
        return [deletion(_key(context, name), text=f"add-on {name}") for name in dropped]

    def apply(self, context: StepContext[AddonsSpec]) -> Iterator[Step]:
        for addon in context.spec.addons:
            yield _install(context, addon)
            yield _update(context, addon)
        yield Step(name="wait for the add-ons", progress=lambda: _health(context), **_TIMING)
        yield from _removals(context, keep={addon.name for addon in context.spec.addons})

    def delete(self, context: StepContext[AddonsSpec]) -> Iterator[Step]:
        return _removals(context, keep=set())


def _install(context: StepContext[AddonsSpec], addon: Addon) -> Step:
    def look(sent: Sent | None) -> Look:
        if addon.name in _installed(context):
            return Seen(addon.name)
        if context.action != "create" and _list_is_null(context):
            return Waiting("the add-ons that the plan saw to be listed")
        entry = given(
            name=addon.name, version=addon.version, options=_options(context.cloud, addon)
        )
        return Send(_configure(context, entry, enable=True))

    def classify(answer: Answer) -> Outcome | None:
        hidden = addon.name in _owned(context) and _list_is_null(
            context
        )  # a later read will show it
        return Outcome.NOT_TAKEN if answer.status == 409 and hidden else None

    return Step(
        name=f"install add-on {addon.name}",
        key=_key(context, addon.name),
        look=look,
        effect=Effect.CREATE,
        classify=classify,
        id_from=lambda _: addon.name,
    )


def _update(context: StepContext[AddonsSpec], addon: Addon) -> Step:
    def look(sent: Sent | None) -> Look:
        live = _installed(context).get(addon.name)
        if _has_version(live, addon):
            return Seen()
        if not text(live, "version") or text(live, "healthState").lower() == "updating":
            return Waiting(f"add-on {addon.name} to settle")
        return Send(
            _configure(context, {"name": addon.name, "version": addon.version}, update=True)
        )

    return Step(
        name=f"update add-on {addon.name}", key=_key(context, addon.name), look=look, **_TIMING
    )


def _removals(context: StepContext[AddonsSpec], keep: set[str]) -> Iterator[Step]:
    # An add-on is listed after those that it needs, so it must go before them.
    order = [addon.name for addon in (context.previous or context.spec).addons]
    dropped = [name for name in _owned(context) if name not in keep]
    dropped.sort(key=lambda name: order.index(name) if name in order else len(order), reverse=True)
    memo: AddonsMemo = context.memo
    for name in memo.setdefault("dropped", dropped):
        yield _remove(context, name, memo)


def _remove(context: StepContext[AddonsSpec], name: str, memo: AddonsMemo) -> Step:
    """Nothing else says which add-ons a cluster has, so a `null` list cannot be checked.

    It counts as "removed" only once the cloud has answered a removal, or when the list turned null
    after one removal without an answer and has stayed so through another.
    """

    def look(sent: Sent | None) -> Look:
        live = _installed(context).get(name)
        if not live and not _list_is_null(context):
            return Seen()
        if live:
            memo["removing"] = name
        elif sent and (sent.accepted or sent.note.get("repeated")):
            return Seen()
        entry = given(name=name, version=text(live, "version"))
        return Send(_configure(context, entry), given(repeated=repeated() or None))

    def repeated() -> bool:
        return memo.get("removing") == name and _list_is_null(context)

    def classify(answer: Answer) -> Outcome | None:
        if answer.status == 404 and _list_is_null(context):
            return Outcome.ACCEPTED
        return Outcome.ACCEPTED if answer.status in (400, 409) and repeated() else None

    return Step(
        name=f"remove add-on {name}",
        key=_key(context, name),
        look=look,
        effect=Effect.DELETE,
        classify=classify,
        **_TIMING,
    )


def _health(context: StepContext[AddonsSpec]) -> Readiness:
    installed = _installed(context)
    for addon in context.spec.addons:
        if (live := installed.get(addon.name)) is None:
            return Waiting(f"add-on {addon.name} is no longer listed")
        if not _has_version(live, addon):  # the health of the version before
            return Waiting(f"add-on {addon.name} still reads {text(live, 'version')}")
        state = text(live, "healthState").lower()
        # `critical` also shows while the pods start, so it is waited out, not a failure.
        if state not in ("normal", "warning"):
            detail = text(live, "healthStatus")
            return Waiting(f"add-on {addon.name} is {state or 'pending'} {detail}".strip())
    return Ready(f"{len(context.spec.addons)} installed")


def _options(cloud: "Cloud", addon: Addon) -> str:
    """The add-on's own template, a ConfigMap in YAML, with the user's values filled in."""
    if not addon.parameters_json:
        return ""
    import yaml

    call = get("/v1/addons")
    templates = {
        (text(entry, "name"), text(entry, "version")): text(entry, "installOptionsTemplate.content")
        for entry in listing(cloud, call) or []
    }
    try:
        template = yaml.safe_load(templates.get((addon.name, addon.version or ""), ""))
    except (yaml.YAMLError, RecursionError):
        raise doubt(cloud, call, f"the options of add-on {addon.name} are not YAML") from None
    if not isinstance(known := dig(template, "data"), dict):
        raise InvalidInput(
            f"add-on {addon.name} has no install options at version {addon.version or '(none)'}. "
            "Give a version that has them, or remove parameters_json"
        )
    for name, value in json.loads(addon.parameters_json).items():
        if name not in known:
            raise InvalidInput(
                f"add-on {addon.name} has no option {name!r}. It has: {', '.join(known)}"
            )
        known[name] = value if isinstance(value, str) else json.dumps(value)
    return yaml.safe_dump(template)


def _has_version(live: Any | None, addon: Addon) -> bool:
    return live is not None and addon.version in (None, "", text(live, "version"))


def _installed(context: StepContext[AddonsSpec]) -> dict[str, Any]:
    entries = cluster_list(
        context.cloud, Cluster.from_facts(context.place.facts), get(_path(context))
    )
    return {text(entry, "name"): entry for entry in entries or []}


def _list_is_null(context: StepContext[AddonsSpec]) -> bool:
    return says_nothing(context.cloud, get(_path(context)))


def _configure(
    context: StepContext[AddonsSpec],
    entry: dict[str, Any],
    enable: bool = False,
    update: bool = False,
) -> Call:
    return write("PATCH", _path(context), {"addons": [entry], "enable": enable, "update": update})


def _path(context: StepContext[AddonsSpec]) -> str:
    return path("/v1/clusters/{}/addons", context.place.facts["cluster_id"])


def addon_key(cluster: Cluster, name: str) -> str:
    return key(cluster.region, "addon", cluster.id, name)


def _key(context: StepContext[AddonsSpec], name: str) -> str:
    return addon_key(Cluster.from_facts(context.place.facts), name)


def _owned(context: StepContext[AddonsSpec]) -> list[str]:
    prefix = _key(context, "")
    return [
        unquote(owned.removeprefix(prefix)) for owned in context.objects if owned.startswith(prefix)
    ]
