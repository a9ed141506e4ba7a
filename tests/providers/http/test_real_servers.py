"""The examples, against a real Alertmanager and a real PowerDNS, through a relay that loses, delays
and spoils. No IBM key is set."""

import random
import signal
import threading

import httpx
import pytest

from moorage.transport.connections import Connections
from support import debian_servers
from support.fleet import Fleet
from support.http_runs import actions, all_in, applied
from support.relay import SPOILED, Relay
from support.world import EXAMPLES

SILENCE, RECORDS = EXAMPLES / "alertmanager-silence.yaml", EXAMPLES / "powerdns-record.yaml"
FATES = ["lost", "delayed", *SPOILED]


def asking(url, **headers):
    return httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False)


@pytest.fixture
def alertmanager():
    with debian_servers.alertmanager() as url, asking(f"{url}/api/v2") as client:
        client.root = url
        yield client


@pytest.fixture
def powerdns(monkeypatch):
    key = {"X-API-Key": debian_servers.POWERDNS_KEY}
    monkeypatch.setenv("MOORAGE_SECRET_POWERDNS", key["X-API-Key"])
    with (
        debian_servers.powerdns() as url,
        asking(f"{url}/api/v1/servers/localhost", **key) as client,
    ):
        client.root = url
        yield client


@pytest.fixture
def world(world):
    """With real sockets, and without IBM Cloud."""
    world.transport, world.env = Connections(), {}
    world.restart()
    yield world
    world.transport.close()


def troubled(server, fate_of_writes):
    """Every write meets that fate, and a quarter of the reads meet some other."""
    chance, bad_reads = random.Random(fate_of_writes), ["lost", "throttled", *SPOILED]

    def fate(method, path):
        if method != "GET":
            return fate_of_writes
        return chance.choice(bad_reads) if chance.random() < 0.25 else None

    return Relay(server.root, fate)


def silences(alertmanager):
    listed = alertmanager.get("/silences").json()
    return [each for each in listed if each["status"]["state"] != "expired"]


def addresses(powerdns):
    rrsets = powerdns.get("/zones/example.org.").json()["rrsets"]
    return {r["name"]: (r["ttl"], r["records"][0]["content"]) for r in rrsets if r["type"] == "A"}


@pytest.mark.parametrize("fate", FATES)
def test_a_silence_is_applied_settled_updated_and_destroyed(world, alertmanager, fate):
    with troubled(alertmanager, fate) as relay:
        given = {"alertmanager": relay.url}
        for edit in ({}, {"until": "2032-01-01T06:00:00+02:00"}, {"cluster": "o'till"}):
            given |= edit
            run = applied(world, SILENCE, given)
            [silence] = silences(alertmanager)
            assert run.outputs["silence"] == silence["id"]
            assert actions(world.plan(SILENCE, given)) == []
        assert silence["endsAt"].startswith("2032") and silence["matchers"][0]["value"] == "o'till"

        assert actions(world.destroy(SILENCE, given)) == [("delete", "silence")]

    assert not silences(alertmanager)
    assert [(method, status) for method, _, status in relay.writes] == [
        *[("POST", 200)] * 3,
        ("DELETE", 200),
    ]


@pytest.mark.parametrize("fate", FATES)
def test_records_are_applied_settled_updated_and_destroyed(world, powerdns, fate):
    with troubled(powerdns, fate) as relay:
        given = {"powerdns": relay.url}
        applied(world, RECORDS, given)
        assert addresses(powerdns) == {
            "www.example.org.": (300, "192.0.2.10"),
            "api.example.org.": (300, "192.0.2.11"),
        }
        assert actions(world.plan(RECORDS, given)) == []

        given |= {"ttl": "60", "hosts": "{www: 192.0.2.99}"}
        applied(world, RECORDS, given, prune=True)
        assert addresses(powerdns) == {"www.example.org.": (60, "192.0.2.99")}
        assert actions(world.plan(RECORDS, given)) == []
        assert debian_servers.POWERDNS_KEY not in all_in(world.store.redis)

        assert len(actions(world.destroy(RECORDS, given))) == 2

    assert powerdns.get("/zones").json() == []
    assert [status for *_, status in relay.writes] == [201, *[204] * 6]


def test_drift_in_either_is_seen_and_undone(world, alertmanager, powerdns):
    stacks = {SILENCE: {"alertmanager": alertmanager.root}, RECORDS: {"powerdns": powerdns.root}}
    for file, given in stacks.items():
        applied(world, file, given)
    before, [silence] = addresses(powerdns), silences(alertmanager)
    shorter = silence | {"endsAt": "2030-01-01T00:00:00Z"}
    alertmanager.post("/silences", json=shorter).raise_for_status()
    moved = {"name": "www.example.org.", "type": "A", "ttl": 300, "changetype": "REPLACE"}
    moved["records"] = [{"content": "192.0.2.66"}]
    powerdns.patch("/zones/example.org.", json={"rrsets": [moved]}).raise_for_status()

    for file, given in stacks.items():
        [operation] = applied(world, file, given).operations
        assert [each.drift for each in operation.changes] == [True]

    assert addresses(powerdns) == before
    assert [each["endsAt"] for each in silences(alertmanager)] == [silence["endsAt"]]


def test_a_wrong_key_and_a_bad_record_are_explained(world, powerdns, monkeypatch):
    given = {"powerdns": powerdns.root}
    run = world.apply(RECORDS, given | {"hosts": "{www: not-an-address}"})
    assert run.state == "failed" and "422" in run.error and "not-an-address" in run.error

    monkeypatch.setenv("MOORAGE_SECRET_POWERDNS", "another-key")
    assert "Check the credentials of connection dns" in world.apply(RECORDS, given).error


def test_a_real_worker_is_killed_while_its_create_goes_unanswered(tmp_path, alertmanager):
    arrived = threading.Event()

    def fate(method, path):
        if method == "POST":
            arrived.set()
            return "hung"
        return None

    with Fleet(tmp_path, time_scale=0.05) as fleet, Relay(alertmanager.root, fate) as relay:
        fleet.env = {name: value for name, value in fleet.env.items() if "IBMCLOUD" not in name}
        arguments = (SILENCE, "--var", f"alertmanager={relay.url}", "--yes")
        first, command = fleet.worker(), fleet.spawn("apply", *arguments)
        assert arrived.wait(120), command.log.read_text()
        first.send_signal(signal.SIGKILL)
        fleet.worker()

        assert command.wait(200) == 0, command.log.read_text()
        assert len(silences(alertmanager)) == 1
        assert fleet.run("destroy", *arguments).code == 0

    assert [method for method, *_ in relay.writes] == ["POST", "DELETE"]
    assert not silences(alertmanager) and not fleet.sim.count()
