import base64
import contextlib
import json

import httpx
import pytest

from moorage.errors import InvalidInput
from moorage.simulator import ACCOUNT, API_KEY, Fault
from moorage.simulator.presets import PRESETS
from support.sim_user import KEY_GRANT, SimUser, refusal

POOLS = "/v1/clusters/shop/workerpools"


def seeded(*faults, **options):
    user = SimUser(**options)
    user.sim.seed_cluster("shop")
    user.sim.add_faults(*faults)
    return user


def create(user, name="edge"):
    return user.post(POOLS, name=name, machineType="b3c.4x16", sizePerZone=1)


@pytest.mark.parametrize(
    ("kind", "outcome", "at_once", "in_the_end"),
    [
        ("error_after_commit", 500, 1, 1),
        ("error", 500, 0, 0),
        ("error_lands_later", 500, 0, 1),
        ("hang_after_commit", httpx.ReadTimeout, 1, 1),
        ("hang", httpx.ReadTimeout, 0, 0),
        ("drop_after_commit", httpx.RemoteProtocolError, 1, 1),
        ("drop", httpx.RemoteProtocolError, 0, 0),
        ("html_504", 504, 1, 1),
        ("not_json", 200, 1, 1),
        ("rate_limited", 429, 0, 0),
        ("forbidden", 403, 0, 0),
        ("revoke_token", 401, 0, 0),
    ],
)
def test_each_fault_has_its_answer_and_its_effect(kind, outcome, at_once, in_the_end):
    user = seeded(Fault(kind))
    try:
        answer = create(user).status_code
    except httpx.TransportError as error:
        answer = type(error)

    assert (answer, len(user.sim.effects())) == (outcome, at_once)
    user.wait(120)
    assert [effect.caller for effect in user.sim.effects()] == [API_KEY] * in_the_end
    assert [call.fault for call in user.sim.calls(write=True)] == [kind]


def test_the_worker_pools_preset_plays_the_reported_failure():
    user = seeded()
    user.sim.add_preset("worker-pools")

    answer = create(user)

    assert (refusal(answer), user.now) == ((500, "G0002"), 50)
    assert answer.json()["incidentID"] == answer.headers["X-Request-Id"]
    assert user.get(f"{POOLS}/edge").status_code == 200


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_names_real_faults_and_routes(name):
    user = SimUser()
    user.sim.add_preset(name)
    with user.sim.world() as world:
        assert len(world.faults.rules) == len(PRESETS[name])


def test_a_rule_picks_its_calls():
    user = seeded(Fault("error", route="iks.create_*", contains="web", skip=1, times=1))
    statuses = [create(user, name).status_code for name in ("web1", "db", "web2", "web3")]
    assert statuses == [201, 201, 500, 201]


@pytest.mark.parametrize(
    ("fault", "hint"),
    [(Fault("eror"), "'error'"), (Fault("error", route="iks.creat_pool"), "'iks.create_pool'")],
)
def test_a_rule_that_could_never_fire_is_refused(fault, hint):
    with pytest.raises(InvalidInput, match=hint):
        seeded(fault)


def test_an_invisible_pool_cannot_be_read_but_holds_its_name():
    user = seeded(Fault("invisible", seconds=120))
    create(user)

    assert refusal(create(user)) == (409, "E0d39")
    assert len(user.get(POOLS).json()) == 1
    assert user.sequence(lambda: user.get(f"{POOLS}/edge").status_code, 130) == [404, 200]


def test_a_stale_read_is_no_older_than_its_limit():
    user = seeded(Fault("stale_read", seconds=30))
    user.get(POOLS)
    create(user)
    user.wait(29)
    assert len(user.get(POOLS).json()) == 1
    user.wait(2)
    assert len(user.get(POOLS).json()) == 2


def test_stray_answers_hit_reads_only():
    user = seeded(Fault("stray_404", times=1), Fault("stray_522", times=1))
    assert create(user).status_code == 201
    assert refusal(user.get(POOLS)) == (404, "A0006")
    assert [user.get(POOLS).status_code for _ in range(2)] == [522, 200]


def test_latency_is_scaled_and_adds_to_other_faults():
    user = seeded(Fault("latency", seconds=10), Fault("error_after_commit"), time_scale=0.5)
    create(user)
    assert user.now == 30


def test_the_rate_limit_is_a_sliding_window():
    user = seeded(rate_limit=True, quotas={"iks.calls_per_10_s": 2})
    answers = [user.get(POOLS) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    user.wait(int(answers[-1].headers["Retry-After"]))
    assert user.get(POOLS).status_code == 200


def test_a_mix_keeps_its_rate_and_replays_from_its_seed():
    def history(seed):
        user = seeded(seed=seed)
        user.sim.add_mix(0.2)
        for number in range(500):
            with contextlib.suppress(httpx.TransportError):
                create(user, f"p{number}")
        return user.sim.calls(write=True), user.sim.effects()

    calls, effects = history(1)
    assert 70 < sum(bool(call.fault) for call in calls) < 130
    assert (calls, effects) == history(1) != history(2)


def test_a_token_names_its_account_and_a_wrong_key_gets_none():
    user = SimUser()
    claims = user.log_in()["access_token"].split(".")[1]
    assert json.loads(base64.urlsafe_b64decode(claims + "=="))["account"]["bss"] == ACCOUNT
    refused = user.token(grant_type=KEY_GRANT, apikey="wrong")
    assert (refused.status_code, refused.json()["errorCode"]) == (400, "BXNIM0415E")


def test_tokens_are_refreshed_and_profiles_assumed():
    user = seeded()
    first = user.log_in()
    fresh = user.token(grant_type="refresh_token", refresh_token=first["refresh_token"]).json()
    assumed = user.token(
        grant_type="urn:ibm:params:oauth:grant-type:assume",
        access_token=fresh["access_token"],
        profile_id="Profile-1",
    ).json()
    user.http.headers["Authorization"] = f"Bearer {assumed['access_token']}"
    create(user)
    assert user.sim.effects()[0].caller == "Profile-1"


@pytest.mark.parametrize(("kind", "claimed"), [("short_token", 60), ("token_expires_early", 3600)])
def test_a_token_can_expire_soon(kind, claimed):
    user = seeded(Fault(kind, seconds=60))
    assert user.log_in()["expires_in"] == claimed
    assert user.sequence(lambda: user.get(POOLS).status_code, 70) == [200, 401]
