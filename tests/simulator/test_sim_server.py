import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from moorage.errors import Unavailable
from moorage.simulator import Fault, Simulator, control
from moorage.simulator.core import CONDITIONS
from moorage.simulator.faults import Faults
from moorage.simulator.presets import PRESETS
from moorage.simulator.server import Server
from support.sim_user import KEY_GRANT


@pytest.fixture
def server():
    with Server(Simulator(time_scale=0.001)) as server:
        server.simulator.seed_cluster("shop")
        yield server


@pytest.fixture
def http(server):
    variables = server.environment()
    with httpx.Client(base_url=variables["IBMCLOUD_IAM_API_ENDPOINT"], trust_env=False) as http:
        form = {"grant_type": KEY_GRANT, "apikey": variables["IBMCLOUD_API_KEY"]}
        token = http.post("/identity/token", data=form).json()["access_token"]
        http.headers["Authorization"] = f"Bearer {token}"
        http.timeout = 60
        yield http


def create(http, **options):
    pool = {"name": "edge", "machineType": "b3c.4x16", "sizePerZone": 1}
    return http.post("/global/v1/clusters/shop/workerpools", json=pool, **options)


def test_one_connection_serves_many_calls_empty_answers_included(http):
    answers = [create(http), http.delete("/global/v1/clusters/shop"), http.get("/nowhere")]
    assert [answer.status_code for answer in answers] == [201, 204, 404]
    assert len({id(answer.extensions["network_stream"]) for answer in answers}) == 1


def test_racing_creates_make_one_pool(http):
    with ThreadPoolExecutor(8) as threads:
        statuses = sorted(threads.map(lambda _: create(http).status_code, range(8)))
    assert statuses == [201] + [409] * 7


def test_connections_really_drop_and_hang(server, http):
    server.simulator.add_faults(Fault("drop_after_commit", times=1), Fault("hang"))
    with pytest.raises(httpx.RemoteProtocolError):
        create(http)
    with pytest.raises(httpx.ReadTimeout):
        create(http, timeout=httpx.Timeout(60, read=0.2))
    assert len(server.simulator.effects()) == 1


def test_a_held_write_is_committed_and_answered_only_on_release(http):
    http.post("/_simulator/add_faults", json=[{"kind": "hold", "route": "iks.create_pool"}])
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(create, http)
        while not http.get("/_simulator/held").json():
            time.sleep(0.01)
        effects, answered = http.get("/_simulator/effects").json(), answer.done()
        http.post("/_simulator/release")

        assert ([effect["name"] for effect in effects], answered) == (["edge"], False)
        assert answer.result().status_code == 201


def test_the_control_api_seeds_and_observes_without_counting_as_a_call(http):
    pool = http.post("/_simulator/seed_pool", json={"cluster": "shop", "name": "a", "size": 3})

    assert http.get("/_simulator/inventory?type=pool").json()[-1]["id"] == pool.json()
    assert http.get("/_simulator/capacity?cluster=shop").json()["ready"] == 5
    assert http.get("/_simulator/count").json() == 1
    assert http.get("/_simulator/count?write=true").json() == 0


@pytest.mark.parametrize(
    ("name", "content", "hint"),
    [
        ("add_faults", '[{"kind": "error", "tims": 1}]', "tims"),
        ("add_faults", "{", "JSON"),
        ("add_preset", '{"name": "worker-pool"}', "worker-pools"),
        ("add_mix", '{"rate": 7}', "from 0 to 1"),
        ("seed_cluster", '{"name": "a", "zones": ["moon"]}', "dal10"),
        ("seed_cluster", '{"name": "a", "size": -1}', "size"),
        ("mark", '{"cluster": "nope"}', "nope"),
        ("world", "{}", "no POST control"),
    ],
)
def test_the_control_api_explains_bad_input(http, name, content, hint):
    answer = http.post(f"/_simulator/{name}", content=content)
    assert answer.is_client_error
    assert hint in answer.json()["error"]


def test_a_port_in_use_is_explained(server):
    with pytest.raises(Unavailable, match=str(server.port)):
        Server(Simulator(), port=server.port)


def test_the_manual_names_every_fault_preset_and_control():
    manual = (Path(__file__).parents[2] / "docs/simulator.md").read_text()
    names = [*Faults(0, CONDITIONS, ()).kinds, *PRESETS, *control.METHODS["GET"]]
    assert [name for name in (*names, *control.METHODS["POST"]) if f"`{name}`" not in manual] == []
