"""Names the imported resources, and turns the ids that they hold into references."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from ....sdk.registry import kind_named
from ....stacks.templates.rendering import RESERVED_NAMES
from ....stacks.templates.syntax import escape
from .instances import Instance, Pending, ValueSource, text_of
from .quirks import CLUSTERS, POOLS, is_called

# People's own text, which is no reference even when it reads like an id.
_FREE_TEXT = re.compile(r"(.*_)?(name|namespace|tags|labels|taints)|manifest")
_CLUSTER_ATTRIBUTES = ("cluster", "cluster_id")


def names_of(instances: list[Instance]) -> dict[Instance, str]:
    """Terraform's own name where that is unique, or else with the kind after it."""

    def short(instance: Instance) -> str:
        words = re.sub(r"(^|\.)module\.", " ", instance.module) + f" {instance.name}"
        words += "" if instance.index is None else f" {instance.index}"
        return "_".join(re.findall(r"[\w-]+", words, re.ASCII))[:100] or "resource"

    uses = Counter([*map(short, instances), *RESERVED_NAMES])
    names: dict[str, Instance] = {}
    for instance in instances:
        name = short(instance)
        if uses[name] > 1:
            name += "_" + re.sub(r"ibm_(is|container)_|kubernetes_", "", instance.type)
        numbered = (name if n == 1 else f"{name}_{n}" for n in count(1))
        names[next(each for each in numbered if each not in names)] = instance
    return {instance: name for name, instance in names.items()}


class Linker:
    def __init__(self, names: dict[Instance, str]) -> None:
        self._names = names
        self._by_address = {each.address: each for each in names}
        self._clusters = [each for each in names if each.type in CLUSTERS]
        self._pools = [each for each in names if each.type in POOLS]
        self._needs: dict[Instance, set[Instance]] = defaultdict(set)
        self._by_id: dict[str, tuple[Instance, str]] = {}
        # A resource's own id wins over the same id as another's output.
        exported = [(each, *pair) for each in names for pair in _ids_of(each)]
        for instance, output, its_id in sorted(exported, key=lambda entry: entry[1] != "id"):
            self._by_id.setdefault(its_id, (instance, output))

    def linked(self, user: Instance, attribute: str, value: Any) -> Any:
        """The value in template form. What is sensitive or pending and names nothing stays so."""
        if isinstance(value, dict):
            zone = text_of(value.get("name")) if attribute == "zones" else ""
            return {
                escape(key): self.linked(user, attribute, self._in_zone(item, zone))
                for key, item in value.items()
            }
        if isinstance(value, list):
            pending = [item for item in value if isinstance(item, Pending)]
            if pending and len(pending) == len(pending[0].sources):
                each = (Pending((source,)) for source in pending[0].sources)
                value = [next(each) if isinstance(item, Pending) else item for item in value]
            return [self.linked(user, attribute, item) for item in value]
        target = self._target(user, attribute, value)
        if target and self._may_need(user, target[0]):
            return f"${{{self._names[target[0]]}.{target[1]}}}"
        return escape(value) if isinstance(value, str) else value

    def depends_on(self, user: Instance) -> list[str]:
        """The names that `user` must wait for, apart from those that it already refers to."""
        needed = (self._by_address.get(address) for address in user.depends_on)
        return [
            self._names[each]
            for each in needed
            if each and each not in self._needs[user] and self._may_need(user, each)
        ]

    def _target(self, user: Instance, attribute: str, value: Any) -> tuple[Instance, str] | None:
        if _FREE_TEXT.fullmatch(attribute):
            return None
        if isinstance(value, Pending):
            return self._named_by(value.sources[0]) if len(value.sources) == 1 else None
        text = text_of(value)
        if attribute in _CLUSTER_ATTRIBUTES and (cluster := self._cluster(text)):
            return cluster, "id"
        if attribute == "worker_pool":
            return self._pool(user, text)
        return self._by_id.get(text)

    def _named_by(self, source: ValueSource) -> tuple[Instance, str] | None:
        if not (target := self._by_address.get(source.address)):
            return None
        kind, path = kind_named(target.type), source.path or "id"
        plain = re.fullmatch(r"(\w+)(\[\d+\]|\.\w+)*", path)
        known = plain and (plain[1] in kind.outputs or plain[1] in kind.spec.model_fields)
        return (target, path) if known else None

    def _in_zone(self, value: Any, zone: str) -> Any:
        """Keeps this zone's subnets only. A plan does not say which block names which subnet."""
        if not (zone and isinstance(value, Pending)):
            return value
        subnets = ((source, self._by_address.get(source.address)) for source in value.sources)
        return Pending(tuple(s for s, subnet in subnets if subnet and subnet.text("zone") == zone))

    def _cluster(self, name_or_id: str) -> Instance | None:
        return next((each for each in self._clusters if is_called(each, name_or_id)), None)

    def _pool(self, user: Instance, text: str) -> tuple[Instance, str] | None:
        def home(instance: Instance) -> object:
            cluster = instance.values.get("cluster")
            if isinstance(cluster, Pending) and len(cluster.sources) == 1:
                return self._by_address.get(cluster.sources[0].address)
            return self._cluster(text_of(cluster)) or text_of(cluster)

        for pool in self._pools:
            ids = (pool.text("id"), pool.text("id").rpartition("/")[2])
            named = text == pool.text("worker_pool_name") and home(pool) == home(user)
            if text and (named or text in ids):
                return pool, "worker_pool_name"
        return None

    def _may_need(self, user: Instance, target: Instance) -> bool:
        """Records the dependency, unless it would close a cycle."""
        seen, pending = {target}, [target]
        while pending:
            further = self._needs[pending.pop()] - seen
            seen |= further
            pending += further
        if user not in seen:
            self._needs[user].add(target)
        return user not in seen


def _ids_of(instance: Instance) -> Iterator[tuple[str, str]]:
    """Each output by which another resource may point at this one, and its value."""
    kind = kind_named(instance.type)
    if kind.grouped:
        return  # its id is its cluster's
    for output in kind.outputs:
        if re.fullmatch(r"id|crn|default_.*", output) and instance.text(output):
            yield output, instance.text(output)
    # A load balancer's parts name each other by either half of `<lb>/<id>`.
    if kind.inline_parents and (parts := instance.text("id").split("/"))[1:] and parts[-1]:
        yield "id", parts[-1]
