import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from moorage.ledger import store
from moorage.ledger.transitions import operations
from moorage.sdk.registry import ACTIONS
from moorage.sdk.steps import Send
from moorage.transport.session import Client
from moorage.workflows.executor import consent, hooks, writes
from moorage.workflows.executor.write_protocol import Write
from moorage.workflows.model import locating
from moorage.workflows.planner import gate
from moorage.workflows.planner.admission import Admission
from simulation import replica
from simulation.direct_redis import DirectRedis
from simulation.extras import draw_extras
from simulation.one_seed import Failure, Simulation
from support.samples import CLOUD_KINDS

# The first 200, and those that once found what no other test holds.
QUICK_SEEDS = [*range(200), 1319, 4451, 4580, 5177, 6058, 6816, 8262, 8276, 9648]
QUICK_SEEDS += [2200002, 2200297, 4002166, 4002535, 4046109, 4046116]
MOST_SEEDS_TO_SEARCH = 1000
EXTRAS = (
    *("effects that needed approval", "effects that were confirmed", "wrong confirmations"),
    *("effects in a second account", "effects in a second region", "spoiled answers"),
    *("hooks answered", "hooks unanswered"),
    *("failovers", "intents that no replica confirmed"),
    *("plans amended", "refusals", "revivals", "waits for the limiter"),
)


@pytest.fixture
def redis(redis_server):
    with DirectRedis(redis_server.url) as client:
        yield client


def test_the_promise_holds_for_a_fixed_set_of_seeds(redis):
    totals = Counter()
    for seed in QUICK_SEEDS:
        totals += Simulation(redis, seed).run().totals

    mishaps = ("crashes", "freezes", "ledger calls lost", "messages doubled", "messages lost")
    steering = (f"{verb} by a person" for verb in ("pause", "cancel", "resume"))
    drawn = (f"drawn: {name}" for name in (*CLOUD_KINDS, *ACTIONS))
    outside = (f"outside changes: {what}" for what in ("grown", "zone", "pool", "outdated"))
    expected = (*mishaps, *steering, *drawn, *outside, *EXTRAS)
    assert not [name for name in expected if not totals[name]]


def test_a_seed_replays_exactly_in_another_process():
    def trace(hash_seed, first, seeds):
        script = Path(__file__).with_name("run.py")
        command = [sys.executable, script, "--trace", f"--first={first}", f"--seeds={seeds}"]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        output = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
        return output.partition("\nTotals\n")[0]

    later = trace("2", first=5, seeds=15)

    assert "writes" in later
    assert trace("1", first=0, seeds=20).endswith(later)


def without_lua(monkeypatch, text, replacement, script="intend"):
    source = store.script_source
    assert source(script).count(text) == 1, "this removal no longer applies to the scripts"
    edited = {}

    def script_source(name):
        return edited.get(name) or edited.setdefault(name, source(name).replace(text, replacement))

    monkeypatch.setattr(store, "script_source", script_source)


def the_intent_record(monkeypatch):
    without_lua(monkeypatch, "\ntake_intent(text)\n", "\n")


def the_fencing_check(monkeypatch):
    without_lua(monkeypatch, "op.lease_until ~= nil and tonumber(op.token) == lease.token", "true")


def the_look_before_a_resend(monkeypatch):
    look, orders = writes.look, {}

    def blind_look(work, step):
        attempt = work.attempt
        write = (attempt.lease.run_id, attempt.lease.number, step.name)
        if attempt.intent and not attempt.intent.accepted and write in orders:
            return orders[write]
        if isinstance(seen := look(work, step), Send):
            orders[write] = seen
        return seen

    monkeypatch.setattr(writes, "look", blind_look)


def the_settle_window(monkeypatch):
    monkeypatch.setattr(Write, "window_has_passed", lambda *_: True)


def the_gate(monkeypatch):
    monkeypatch.setattr(gate, "objection_to", lambda *_: None)


def the_gate_for_a_run_that_has_started(monkeypatch):
    objection_to = gate.objection_to

    def only_at_the_start(lease, target, plan, *rest):
        return objection_to(lease, target, plan, *rest) if plan else None

    monkeypatch.setattr(gate, "objection_to", only_at_the_start)


def the_check_before_a_write(monkeypatch):
    monkeypatch.setattr(consent, "check_write", lambda *_: None)


def the_region_check(monkeypatch):
    session = Client.session

    def as_if_none_were_stated(client, region, since, *, region_stated=False, **options):
        return session(client, region, since, **options)

    monkeypatch.setattr(Client, "session", as_if_none_were_stated)


def the_refusal_of_namesakes(monkeypatch):
    the_one_meant = locating.the_one_meant

    def the_first(cloud, called):
        return the_one_meant(cloud, called if cloud.region_stated else called[:1])

    monkeypatch.setattr(locating, "the_one_meant", the_first)


def the_account_check(monkeypatch):
    without_lua(monkeypatch, "is_in_any(a) or is_in_any(b) or a == b", "true", "start")


def the_wait_before_superseding(monkeypatch):
    without_lua(monkeypatch, " and supersede then", " then", "check_line")


def the_reason_for_a_wait(monkeypatch):
    monkeypatch.setattr(Admission, "_wait_for", lambda self, _: self._hold("queued", "", after=60))


def the_hooks(monkeypatch):
    monkeypatch.setattr(hooks, "_at", lambda *_: ())


def the_wait_for_a_replica(monkeypatch):
    monkeypatch.setattr(
        operations, "_replicated", lambda _, it, *__: operations.Recorded(it, False)
    )


ONCE = ("twice", "orphan", "left behind")
# What is removed, the rules that must then break, and what a seed needs to have a chance.
REMOVALS = [
    (the_intent_record, ONCE, ()),
    (the_fencing_check, ONCE, ()),
    (the_look_before_a_resend, ONCE, ()),
    (the_settle_window, ONCE, ()),
    (the_gate, ("not approved",), ("rules",)),
    (the_gate, ("not agreed",), ("confirming",)),
    (the_gate_for_a_run_that_has_started, ("not agreed", "not approved"), ("outside_changes",)),
    (the_check_before_a_write, ("outside the plan",), ("outside_changes",)),
    (the_region_check, ("wrong cluster",), ("second_region",)),
    (the_refusal_of_namesakes, ("wrong cluster",), ("second_region",)),
    (the_account_check, ("wrong account",), ("second_account",)),
    (the_wait_before_superseding, ("refused too late",), ("confirming",)),
    (the_reason_for_a_wait, ("no reason",), ()),
    (the_hooks, ("hook skipped",), ()),
    (the_wait_for_a_replica, ONCE, ("replica",)),
]


@pytest.mark.parametrize(("remove", "rules", "extras"), REMOVALS)
def test_the_promise_is_seen_to_break_without(remove, rules, extras, redis):
    def has_a_chance(seed):
        drawn = vars(draw_extras(seed)) | {"replica": replica.is_drawn(seed)}
        return all(drawn[name] for name in extras)

    def breaks_it(seed):
        with pytest.MonkeyPatch.context() as monkeypatch:
            remove(monkeypatch)
            try:
                Simulation(redis, seed).run()
            except Failure as failure:
                assert f"--first {seed} " in str(failure)
                return failure.rule in rules
        return False

    seed = next(filter(breaks_it, filter(has_a_chance, range(MOST_SEEDS_TO_SEARCH))), None)

    assert seed is not None, "the simulation did not notice"
    Simulation(redis, seed).run()  # so the removal is what broke it
    print("first noticed by seed", seed)
