"""A plug-in's kinds and actions work by every door, and a broken one stops nothing else."""

import inspect
import json
from pathlib import Path

import jsonschema_rs
import pytest
from pydantic import Field, SecretStr

from moorage import sdk
from moorage.errors import InvalidInput
from moorage.interfaces.chat import commands as chat
from moorage.interfaces.cli.commands.changes import run as run_command
from moorage.sdk import part_rules, registry
from moorage.service.configuration.loading import SCHEDULED_STACK_ACTIONS, load_configuration
from moorage.stacks.loader.options import OPTIONS
from support import notes_plugin
from support.api import finish, problem, serving, write_configuration
from support.fleet import Fleet
from support.notes_plugin import Note, Run
from support.plugins import installed, lay_out
from support.world import load

SOURCE = Path(notes_plugin.__file__).read_text()
STACK = "stack: desk\nresources:\n  it: {kind: note, title: one}\n"
JOTTED = {"tags": [1, 2, 3], "labels": {"a": "b=c,d", "e": ""}, "event": "start", "loud": None}


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    (folder := tmp_path / "notes").mkdir()
    monkeypatch.setenv("NOTES", str(folder))
    (tmp_path / "desk.yaml").write_text(STACK)
    return folder


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def test_the_command_line_needs_no_key_and_works_beside_broken_plug_ins(tmp_path, site, notes):
    env = lay_out(site, "notes", SOURCE)
    lay_out(site, "crashes", "import a_vendors_sdk")
    parts = "kinds={'ibm_is_vpc': ':Mine'}, actions={'page': 'absent:Page'}"
    lay_out(site, "half", f"from moorage.sdk import Provider\nP = Provider('half', {parts})", "P")
    with Fleet(tmp_path, embedded=True, env=env | {"IBMCLOUD_API_KEY": ""}) as fleet:
        applied = fleet.run("apply", "desk.yaml", "--yes")
        flags = [
            "--title",
            "two",
            "--tags",
            "1,2",
            "--tags",
            "3",
            "--labels",
            "a=b=c,d",
            "--labels",
            "e=",
            "--yes",
        ]
        jotted = fleet.run("run", "jot", *flags)
        listed = fleet.run("plugins", "--json")
        reference = fleet.run("plugins", "--reference").out
        schema = fleet.run("schema").json
        broken = fleet.run("run", "page")

        assert (applied.code, jotted.code) == (0, 0), applied.err + jotted.err
        assert fleet.sim.calls() == []
    assert (notes / "one").read_text() == "x"
    assert json.loads((notes / "two").read_text()) == JOTTED
    assert listed.code == 1
    usable = {"package": "notes 1.0", "kinds": {"note": 1}, "actions": ["jot"], "apis": []}
    assert usable in listed.json["plugins"]
    crashes, clash, page = listed.json["problems"]
    assert "crashes 1.0 cannot load" in crashes and "a_vendors_sdk" in crashes
    assert "each provide the kind ibm_is_vpc; Moorage's own is used" in clash
    assert (broken.code, page in broken.err) == (2, True)
    assert "## note\n\nA file in a folder." in reference
    assert "| `tags` | list of whole number |" in reference
    desk = {"stack": "desk", "resources": {"it": {"kind": "note", "title": "one"}}}
    assert jsonschema_rs.is_valid(schema, desk)
    desk["resources"]["it"]["titel"] = "one"
    assert not jsonschema_rs.is_valid(schema, desk)


def test_a_run_waits_for_a_real_worker_that_has_its_plug_in(fleet, site, notes):
    env = lay_out(site, "notes", SOURCE)
    fleet.worker()
    [without] = fleet.run("plugins", "--json", env=env).json["workers"]
    with installed(Note):
        run = fleet.moorage.apply(load(STACK))
        assert "has the kind note. Install the plug-in" in fleet.run("show", run.id).err

        fleet.worker(env=env)

        assert fleet.finish(run).state == "succeeded"
    assert (without["has"], without["lacks"]) == ({}, {"action jot": 1, "kind note": 1})
    assert (notes / "one").read_text() == "x"


@pytest.fixture
def api(world, redis_server, tmp_path):
    with installed(Note, Run), serving(world, redis_server, write_configuration(tmp_path)) as api:
        yield api


def test_the_api_and_chat_take_the_same_parameters(api, world, notes):
    by_api = api.start("jenkins", {"action": "jot", "params": {"title": "api", **JOTTED}})
    text = "jot chat tags=1,2 --tags 3 labels=a=b=c,d labels=e="
    by_chat = api.ask("jenkins", "/commands", {"text": text}).json()["run"]["id"]
    stack = api.start("jenkins", {"action": "apply", "params": {"stack": STACK}})

    assert {finish(world, id).state for id in (by_api, by_chat, stack)} == {"succeeded"}
    assert [json.loads((notes / name).read_text()) for name in ("api", "chat")] == [JOTTED] * 2
    assert "Jot something down." in api.ask("ana", "/commands", {"text": "help"}).json()["text"]
    assert "KEY=VALUE" in problem(api.ask("ana", "/commands", {"text": "jot a labels=b"}), 422)


def test_the_apis_document_describes_an_action_whatever_its_classes_are_called(api):
    document = api.get("/openapi.json").json()
    request = jsonschema_rs.validator_for(document | {"$ref": "#/components/schemas/RunRequest"})

    assert request.is_valid({"action": "jot", "params": {"title": "a", "event": "end"}})
    assert not request.is_valid({"action": "jot", "params": {"title": "a", "event": "never"}})
    schemas = document["components"]["schemas"]
    assert "state" in schemas["Run"]["properties"] and "text" in schemas["Event"]["properties"]


@pytest.mark.parametrize("name", ["this:s", "this", ".this:Note"])
def test_a_request_cannot_name_code(api, name, capsys):
    stack = STACK.replace("kind: note", f"kind: '{name}'")

    assert "no action" in problem(api.ask("root", "/runs", {"action": name}), 422)
    applying = {"action": "apply", "params": {"stack": stack}}
    assert "Unknown kind" in problem(api.ask("root", "/runs", applying), 422)
    assert "Zen of Python" not in capsys.readouterr().out  # which importing `this` prints


def test_a_schedule_checks_an_actions_parameters(tmp_path):
    entry = {"name": "daily", "cron": "0 3 * * *", "action": "jot", "params": {"titel": "a"}}
    with installed(Run), pytest.raises(InvalidInput, match="Did you mean 'title'"):
        load_configuration(write_configuration(tmp_path, schedules=[entry]))


def test_one_action_does_not_supersede_the_failed_run_of_another(world):
    class Fail(Run):
        name = "fail"

        def steps(self, context):
            yield sdk.Step(name="fail", look=lambda _: sdk.Broken("It is out of ink."))

    with installed(Run, Fail):
        world.restart()
        failed = world.act("fail", title="one")

        assert world.act("jot", title="one").state == "succeeded"
        assert world.moorage.run(failed.id).state == "failed"
        assert "out of ink" in world.resume(failed).error


def test_a_name_that_two_plug_ins_claim_goes_to_neither(world):
    with installed(Note, Run, package="first"), installed(Note, package="second"):
        world.restart()
        with pytest.raises(InvalidInput, match="first and second each provide the kind note"):
            world.apply(STACK)
        assert world.act("jot", title="one").state == "succeeded"


class Aliased(Run):
    when: str = Field("", alias="at")


class WithSecret(Run):
    token: SecretStr


class WithOurFlag(Run):
    yes: bool = False


class NamedAsACommand(Run):
    name = "clusters"


class Unfinished(sdk.Action):
    name = "unfinished"


class CannotMigrate(Note):
    version = 2


@pytest.mark.parametrize(
    ("part", "said"),
    [
        (Aliased, "`when` must have no alias"),
        (WithSecret, "none may be a secret"),
        (WithOurFlag, "every action has `yes`"),
        (NamedAsACommand, "a command has that name"),
        (Unfinished, "lacks steps, subject"),
        (CannotMigrate, "needs a `migrate` method"),
    ],
)
def test_a_part_that_would_trip_a_door_is_left_out_with_the_reason(part, said):
    with installed(part):
        [reported] = registry.problems()

        assert said in reported
        assert part.name not in (*registry.KINDS, *registry.ACTIONS)


def test_the_names_that_a_plug_in_may_not_take_are_those_that_moorage_uses():
    shared = inspect.signature(run_command._run).parameters.keys() - {"params"}

    assert {name.lstrip("_") for name in shared} | {"help"} == part_rules.COMMAND_OPTIONS
    assert {*chat._COMMANDS, *SCHEDULED_STACK_ACTIONS} == part_rules.COMMANDS
    assert set(OPTIONS) <= part_rules.RESOURCE_OPTIONS
