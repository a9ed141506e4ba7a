"""Clusters in a second region, the ways in which people name one, and which one that means."""

import json

from support.samples import VERSION

HOME, ABROAD = "us-south", "eu-de"
ZONES = {"classic": "fra02", "vpc-gen2": "eu-de-1"}


def seed_abroad(rng, cloud, account):
    """Namesakes of some clusters at home, and one whose name no other has."""
    names = {"shop": "classic", "shop-vpc": "vpc-gen2", "made": "classic"}
    names = {name: each for name, each in names.items() if rng.random() < 0.65}
    for name, provider in (names | {"depot": "classic"}).items():
        zones = [ZONES[provider]]
        cloud.seed_cluster(name, provider, zones=zones, size=2, version=VERSION, account=account.id)


def vary_naming(rng, scripts, clusters):
    """Each action names its cluster in a way of its own. A stack keeps to one way."""
    at_home = {c.name: c for c in clusters if c.region == HOME}

    def another_way(name, regions):
        alike = [c for c in clusters if c.provider == at_home[name].provider and c.name != "made"]
        cluster = rng.choice(alike)
        return rng.choice((cluster.name, cluster.name, cluster.id)), rng.choice(regions)

    for script in scripts:
        stacks = [request for request in script if "stack" in request.body]
        for request in script:
            if "stack" not in request.body:
                name = request.body["cluster"]
                request.body["cluster"], region = another_way(name, (HOME, ABROAD, None))
                request.options = {"region": region}
        resources = [each for request in stacks for each in request.body["resources"].values()]
        for name, cluster in at_home.items():
            inside = [cluster.id in (r.get("cluster"), r.get("cluster_id")) for r in resources]
            if not any(inside):
                continue
            reference, region = (name, HOME)
            if all(inside):
                reference, region = another_way(name, (HOME, ABROAD, None))
            for request in stacks:
                body = json.loads(json.dumps(request.body).replace(cluster.id, reference))
                del body["region"]
                request.body = body | ({"region": region} if region else {})


def meant(clusters, reference, region):
    """The one that a name or an id stands for. None if the request must be refused."""
    found = [c for c in clusters if reference in (c.name, c.id) and region in (None, c.region)]
    return found[0] if len(found) == 1 else None
