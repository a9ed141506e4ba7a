import pytest

from moorage.config import settings
from moorage.config.settings import Settings
from moorage.errors import InvalidInput
from moorage.simulator.iam import ACCOUNT, Iam
from moorage.transport.calls import CallFailed
from support.kube_stacks import all_in_redis
from support.scripted_http import TOKEN_PATH

RESIZE = {"cluster": "shop", "pool": "default"}


@pytest.fixture
def token(tmp_path):
    file = tmp_path / "sa-token"
    file.write_text("first-token-of-the-pod\n")
    return file


def as_profile(token, variable="IBMCLOUD_IAM_PROFILE_ID"):
    return {"IBMCLOUD_API_KEY": "", variable: "ops", "IBMCLOUD_CR_TOKEN_FILENAME": str(token)}


@pytest.mark.parametrize("field", ["profile_id", "profile_name"])
def test_the_token_is_exchanged_as_ibms_sdk_does_it(server, token, field):
    server.client(as_profile(token, f"IBMCLOUD_IAM_{field.upper()}")).account_id()
    [request] = server.received
    assert request.form == {
        "grant_type": "urn:ibm:params:oauth:grant-type:cr-token",
        "cr_token": "first-token-of-the-pod",
        field: "ops",
    }


def test_a_refused_token_is_not_repeated_in_the_error(server, token):
    server.script(TOKEN_PATH, (400, {"errorMessage": "first-token-of-the-pod is not trusted"}))
    with pytest.raises(CallFailed, match="trusts this compute resource") as failure:
        server.client(as_profile(token)).account_id()
    assert "first-token" not in str(failure.value)


@pytest.mark.parametrize("name", ["missing", "empty", "."])
def test_a_file_without_a_token_is_named(server, tmp_path, name):
    (tmp_path / "empty").write_text("\n")
    with pytest.raises(CallFailed, match="no compute resource token in"):
        server.client(as_profile(tmp_path / name)).account_id()
    assert server.received == []


def test_a_rotated_token_is_read_anew(world, token, redis_server):
    world.sim.seed_cluster("shop")
    world.restart(**as_profile(token))
    for size, text in enumerate(["first-token-of-the-pod", "second-token-of-the-pod"], 3):
        token.write_text(text)
        with world.sim.world() as state:
            state.service(Iam).profiles = {("ops", text): ACCOUNT}
        world.sim.revoke_tokens()
        assert world.act("resize-pool", size=size, **RESIZE).state == "succeeded"
    assert "token-of-the-pod" not in all_in_redis(redis_server.client)


def test_the_usual_files_are_tried_only_for_a_profile_without_a_key(token, monkeypatch):
    monkeypatch.setattr(settings, "CR_TOKEN_FILES", (f"{token}.not", str(token)))
    profile = {"IBMCLOUD_IAM_PROFILE_NAME": "ops"}
    chosen = Settings.from_env(profile)
    assert chosen.credentials.cr_token_file == str(token)
    assert Settings.from_env(chosen.to_env({})).credentials == chosen.credentials
    assert not Settings.from_env(profile | {"IBMCLOUD_API_KEY": "k"}).credentials.cr_token_file
    assert Settings.from_env({}).credentials is None
    with pytest.raises(InvalidInput, match="IBMCLOUD_IAM_PROFILE_ID"):
        Settings.from_env({"IBMCLOUD_CR_TOKEN_FILENAME": str(token)})


def test_a_real_worker_needs_no_key(fleet, token):
    fleet.sim.seed_cluster("shop")
    fleet.sim.add_profile("ops", "first-token-of-the-pod")
    fleet.worker(env=as_profile(token))
    flags = ("--cluster", "shop", "--pool", "default", "--size", "3", "--yes")
    finished = fleet.run("run", "resize-pool", *flags, env={"IBMCLOUD_API_KEY": ""})
    assert finished.code == 0, finished.err
    assert [call.caller for call in fleet.sim.calls(write=True)] == ["ops"]
