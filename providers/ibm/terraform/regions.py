"""Which region each instance is in. A stack has one, and elsewhere it would make a duplicate."""

import re
from collections import Counter

from ....stacks.templates.references import leaves
from .instances import Instance, text_of

_REGION = re.compile(r"([a-z]{2}-[a-z]+)(-\d)?")
# The classic data centres of the multizone regions.
_METROS = {
    "dal": "us-south",
    "wdc": "us-east",
    "tor": "ca-tor",
    "sao": "br-sao",
    "lon": "eu-gb",
    "fra": "eu-de",
    "mad": "eu-es",
    "tok": "jp-tok",
    "osa": "jp-osa",
    "syd": "au-syd",
}


def regions_of(instances: list[Instance]) -> dict[Instance, str]:
    """One that shows no region is where the instances are whose ids it holds."""
    found = {each: region for each in instances if (region := _shown(each))}
    by_id = {each.text("id"): region for each, region in found.items() if each.text("id")}
    for instance in instances:
        held = (by_id.get(text_of(leaf)) for leaf in leaves(instance.values))
        if instance not in found and (region := next(filter(None, held), None)):
            found[instance] = region
    return found


def most_common(regions: dict[Instance, str]) -> str | None:
    return next((region for region, _ in Counter(regions.values()).most_common(1)), None)


def _shown(instance: Instance) -> str | None:
    crns = (instance.text(name).split(":") for name in ("crn", "resource_crn", "related_crn"))
    places = [parts[5] for parts in crns if len(parts) > 5]
    places += map(
        text_of, leaves([instance.values.get(n) for n in ("zone", "zones", "datacenter")])
    )
    for place in places:
        if match := _REGION.fullmatch(place):
            return match[1]
        if re.fullmatch(r"[a-z]{3}\d\d", place) and place[:3] in _METROS:
            return _METROS[place[:3]]
    return None
