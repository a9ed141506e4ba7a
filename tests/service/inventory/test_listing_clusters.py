"""What `clusters` says, and to whom."""

import threading
from datetime import date

import pytest
import yaml

from moorage.errors import Forbidden, InvalidInput, NotFound, Unavailable
from moorage.interfaces.chat.commands import run_command
from moorage.ledger import surveys
from moorage.sdk.inventory import list_clusters
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.sections import Grant
from moorage.service.inventory import asking
from moorage.service.inventory.models import Selection
from moorage.simulator import Fault
from moorage.simulator.iks.routes import views
from support.api import pool_stack, problem, serving, write_configuration
from support.iks_stacks import classic_cluster, vpc_cluster
from support.two_accounts import ACCOUNTS, DEV, KEYS, PROD, seed


@pytest.fixture
def both(world, tmp_path, monkeypatch):
    """Two accounts with a cluster `shop` each, and a caller without a key."""
    seed(world.sim)
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    path = tmp_path / "accounts.yaml"
    path.write_text(yaml.safe_dump({"accounts": ACCOUNTS}))
    world.restart(MOORAGE_CONFIG=str(path), IBMCLOUD_API_KEY="")
    return world


def access(world, **limits):
    grant = Grant(name="ci", role="viewer", **limits)
    return GrantedService(world.service, world.service.configuration, grant, "test")


def names(rows):
    return [row.name for row in rows]


def test_each_cluster_has_its_version_and_counts_for_one_read(world, listen):
    world.sim.seed_cluster("old", version="1.34", size=3)
    world.sim.seed_cluster("sick", "vpc-gen2", zones=["eu-de-1", "eu-de-2"], version="1.35")
    world.sim.seed_cluster("well", "vpc-gen2", version="4.20_openshift")
    world.act("update-master", cluster="old", version="1.35")
    world.sim.break_worker(next(w.id for w in world.sim.inventory("worker") if "sick" in w.id))
    listen()
    before, seen = world.sim.count("iks.*"), []

    rows = world.moorage.clusters(progress=lambda *counts: seen.append(counts))

    assert [(r.name, r.region, r.workers, r.outdated, r.unhealthy, r.error) for r in rows] == [
        ("old", "us-south", 3, 3, 0, None),
        ("sick", "eu-de", 4, 0, 1, None),
        ("well", "us-south", 2, 0, 0, None),
    ]
    assert world.sim.count("iks.*") - before == 3 + len(rows)
    assert seen[-1] == (3, 3)
    assert names(world.moorage.clusters(outdated=True)) == ["old"]
    assert names(world.moorage.clusters(region="EU-DE")) == ["sick"]
    assert names(world.moorage.clusters("*l*")) == ["old", "well"]
    for version, meant in {"1.35": ["old", "sick"], "1.3": [], "4.20": ["well"]}.items():
        assert names(world.moorage.clusters(version=version)) == meant
    assert world.store.redis.keys("moorage:survey*") == []


@pytest.mark.parametrize(
    ("says", "ends", "patch"),
    [
        ({"versionEOS": "2026-01-20T23:59:59+0000"}, date(2026, 1, 20), None),
        ({"targetVersion": "1.36.12_1541"}, None, "1.36.12_1541"),
        ({"targetVersion": "1.37.2_1537", "versionEOS": "2031-01-01"}, date(2031, 1, 1), None),
    ],
)
def test_a_master_is_behind_once_unsupported_or_a_patch_waits(
    world, listen, monkeypatch, says, ends, patch
):
    world.sim.seed_cluster("shop", "vpc-gen2", version="1.36")
    listed = views.cluster_v2_listed
    monkeypatch.setattr(views, "cluster_v2_listed", lambda *given: listed(*given) | says)
    listen()

    [row] = world.moorage.clusters()

    assert (row.end_of_support, row.patch) == (ends, patch)
    assert bool(world.moorage.clusters(outdated=True)) is (len(says) == 1)


def test_one_cluster_shows_its_pools_workers_owners_and_runs(world, listen):
    cluster_id = world.sim.seed_cluster("dev")
    world.apply(pool_stack())
    run = world.moorage.act("resize-pool", {"cluster": cluster_id, "pool": "default", "size": 3})
    world.work_until(lambda: world.sim.effects("resize"))
    listen()

    for spelling in ("dev", "DEV", cluster_id):
        [row] = world.moorage.clusters(spelling)
        assert [(p.name, p.size, p.stack) for p in row.pools] == [
            ("default", 3, None),
            ("edge", 1, "shop"),
        ]
        assert {node.pool for node in row.nodes} == {"default", "edge"}
        assert (row.stacks, [each.id for each in row.runs]) == (["shop"], [run.id])
        assert (row.outdated, row.unhealthy) == (0, 0)
    with pytest.raises(NotFound, match="no cluster 'deb'"):
        world.moorage.clusters("deb")
    with pytest.raises(InvalidInput, match="name"):
        world.moorage.clusters(" ")


def test_tags_are_read_only_when_wanted(world, listen):
    resources = {
        "web": vpc_cluster(name="web", tags=["tier:web", "pci"]),
        "db": classic_cluster(name="db", tags=["tier:db", "pci"]),
    }
    world.apply({"stack": "all", "resources": resources})
    listen()
    before = world.sim.count("tags.*")

    assert [(row.tags, row.stacks) for row in world.moorage.clusters()] == [(None, ["all"])] * 2
    assert world.sim.count("tags.*") == before
    assert names(world.moorage.clusters(tags=["PCI", "tier: web"])) == ["web"]
    assert world.moorage.clusters(with_tags=True)[0].tags == ["pci", "tier:db"]
    cloud = world.client.session("us-south", world.clock())
    assert [each.tags(cloud)[1] for each in list_clusters(cloud)] == ["tier:db", "tier:web"]


def test_a_cluster_or_a_list_that_fails_is_a_marked_row(world, listen):
    broken = world.sim.seed_cluster("broken", "vpc-gen2")
    world.sim.seed_cluster("well", "vpc-gen2")
    world.sim.add_faults(
        Fault("error", contains=broken), Fault("forbidden", contains="/v1/clusters")
    )
    listen()

    account, cluster, well = world.moorage.clusters()

    assert (account.id, "403" in account.error) == ("", True)
    assert (cluster.name, cluster.workers, bool(cluster.error)) == ("broken", None, True)
    assert (well.workers, well.error) == (2, None)
    assert names(world.moorage.clusters(outdated=True)) == ["", "broken"]


def test_an_account_whose_key_is_refused_is_a_marked_row(both, listen, monkeypatch):
    monkeypatch.setenv("PROD_KEY", "a-revoked-key")
    listen()

    dev, prod = both.moorage.clusters()

    assert (dev.account, dev.account_id, dev.name, dev.error) == ("dev", DEV, "shop", None)
    assert (prod.account, prod.id) == ("prod", "")
    assert "PROD_KEY" in prod.error
    assert "a-revoked-key" not in prod.error


def test_without_a_worker_it_says_so(world):
    with pytest.raises(Unavailable, match="moorage worker"):
        world.moorage.clusters()


def test_a_question_that_a_dead_worker_took_is_asked_again(world, listen, monkeypatch):
    world.sim.seed_cluster("shop")
    monkeypatch.setattr(asking, "SILENCE_SECONDS", 1.5)
    take, lost = surveys.take, threading.Event()

    def lose_the_first(*given):
        taken = take(*given)
        if taken and not lost.is_set():
            return lost.set()
        return taken

    monkeypatch.setattr(surveys, "take", lose_the_first)
    listen()

    assert names(world.moorage.clusters()) == ["shop"]
    assert lost.is_set()


def test_a_token_sees_only_its_accounts(both, listen):
    listen()
    ci = access(both, accounts=["dev"])

    assert [row.account for row in both.moorage.clusters("shop")] == ["dev", "prod"]
    assert [row.account for row in both.moorage.clusters(account=PROD)] == ["prod"]
    assert [row.account for row in ci.clusters(Selection())] == ["dev"]
    assert access(both, accounts=[]).clusters(Selection()) == []
    with pytest.raises(Forbidden):
        ci.clusters(Selection(account="prod"))


def test_a_token_sees_only_its_clusters_and_hears_of_no_other_stack(world, listen):
    secret = world.sim.seed_cluster("secret")
    by_id = world.sim.seed_cluster("ops")
    world.sim.seed_cluster("dev")
    world.apply(pool_stack("theirs"))
    world.moorage.apply(world.load(pool_stack("theirs", size=2)))
    world.work_until(lambda: world.sim.effects("resize"))
    listen()
    ci = access(world, clusters=["de*", by_id])

    assert names(ci.clusters(Selection())) == ["dev", "ops"]
    assert world.moorage.clusters("dev")[0].runs
    [dev] = ci.clusters(Selection(name="dev"))
    assert (dev.runs, "theirs" in dev.model_dump_json()) == ([], False)
    assert names(access(world, stacks=["theirs"]).clusters(Selection())) == ["dev"]
    for name in ("secret", secret, "absent"):
        with pytest.raises(NotFound, match="may not reach"):
            ci.clusters(Selection(name=name))


def test_the_api_and_chat_list_them(world, listen, redis_server, tmp_path):
    for name in ("dev", "prod"):
        world.sim.seed_cluster(name)
    sick = next(w.id for w in world.sim.inventory("worker") if "-prod-" in w.id)
    world.sim.break_worker(sick)
    listen()

    with serving(world, redis_server, write_configuration(tmp_path)) as api:
        assert [row["name"] for row in api.read("dashboard", "/clusters").json()] == ["dev", "prod"]
        assert [row["name"] for row in api.read("team", "/clusters").json()] == ["dev"]
        assert api.read("team", "/clusters/dev").json()[0]["pools"][0]["name"] == "default"
        assert "no cluster" in problem(api.read("team", "/clusters/prod"), 404)
        assert "tags" in problem(api.read("team", "/clusters", tag=""), 422)

    lines = run_command(access(world), "clusters").text.splitlines()
    assert [line.split()[0] for line in lines[1:]] == ["prod", "dev"]
    assert f"{sick}: critical" in run_command(access(world), "clusters prod").text
    assert run_command(access(world), "clusters --outdated").clusters == []
