"""Who may use a connection, by each door; and stacks that need no key."""

import pytest

from moorage.errors import Forbidden, InvalidInput
from moorage.interfaces.chat.commands import run_command
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.loading import load_configuration
from moorage.service.configuration.sections import Grant
from moorage.service.runs.starting import Start
from moorage.simulator import Fault
from moorage.workflows.model.approvals import ApprovalRule, Requirement
from moorage.workflows.model.connections import Connections
from support.api import applying, finish, problem, serving, write_configuration
from support.iks_stacks import classic_pool
from support.kube_stacks import config_map, stack_of
from support.kubeconfigs import kubeconfig, plugin, plugin_calls, simulated, through, write
from support.notified import Jobs
from support.running_clusters import TROUBLES
from support.vpc_stacks import said, succeeded
from support.world import load

LAB = {"lab": {"kubeconfig": "kubeconfig"}}


@pytest.fixture
def service(world, tmp_path):
    """Gives workers and callers a service's file with the connection `lab`, and these sections."""
    world.sim.seed_cluster("shop")
    write(tmp_path / "kubeconfig", kubeconfig(lab=simulated(world.sim)))

    def configure(embedded=False, **sections):
        path = write_configuration(tmp_path, **{"connections": LAB} | sections)
        world.connections = Connections(load_configuration(path).connections, embedded)
        world.restart(MOORAGE_CONFIG=str(path))
        return path

    configure()
    return configure


def access(world, role="operator", **limits):
    grant = Grant(name="ci", role=role, **limits)
    return GrantedService(world.service, world.service.configuration, grant, "test")


def objects(world):
    return len(world.sim.inventory("kube_object"))


def apply(caller, stack):
    return caller.start_stack("apply", load(stack), Start())


@pytest.mark.parametrize("trouble", TROUBLES.values(), ids=TROUBLES)
def test_a_stack_with_no_ibm_resource_needs_no_key_and_calls_only_its_cluster(
    world, service, trouble
):
    world.restart(IBMCLOUD_API_KEY="")
    trouble(world)

    run = succeeded(world.apply(through()))
    assert (objects(world), run.account, run.region) == (1, None, None)
    succeeded(world.destroy(through()))

    assert objects(world) == 0
    assert {call.route.partition(".")[0] for call in world.sim.calls()} == {"kube"}


def test_a_stack_may_gain_and_lose_resources_that_need_a_key(world, service):
    mixed = through()
    mixed["resources"]["edge"] = classic_pool()
    succeeded(world.apply(through()))

    grown = succeeded(world.apply(mixed))
    pruned = succeeded(world.apply(through(), prune=True))

    for run in (grown, pruned):
        assert {each.resource.partition(".")[0] for each in run.operations} == {"edge"}
    assert objects(world) == 1
    assert world.apply(through()).operations == []
    succeeded(world.destroy(through()))
    assert (objects(world), world.moorage.stacks()) == (0, [])


def test_an_ibm_cluster_is_the_same_cluster_through_a_kubeconfig(world, service):
    by_name = stack_of(through()["resources"]["app"]["manifest"])
    succeeded(world.apply(by_name))
    writes = len(world.sim.effects())

    for stack in (through(), by_name, through()):
        assert succeeded(world.apply(stack)).operations == []

    assert len(world.sim.effects()) == writes
    succeeded(world.destroy(through()))
    assert objects(world) == 0


@pytest.mark.parametrize("first", ["cluster", "connection"])
def test_no_stack_adopts_anothers_object_by_the_other_route(world, service, first):
    manifest = through()["resources"]["app"]["manifest"]
    stacks = [stack_of(manifest, name="one", adopt=True), through(name="two", adopt=True)]
    owner, rival = stacks if first == "cluster" else reversed(stacks)
    succeeded(world.apply(owner))

    run = world.apply(rival)

    assert run.state == "failed"
    assert f"stack {owner['stack']}" in said(run)


def test_a_token_uses_only_its_list_and_learns_of_no_other(world, service):
    refusals = set()
    for caller in (access(world), access(world, "admin", connections=["other"])):
        for name in ("lab", "lob"):
            with pytest.raises(Forbidden) as refused:
                apply(caller, through(name))
            refusals.add(str(refused.value).replace(name, "NAME"))

    assert len(refusals) == 1
    succeeded(world.finish(apply(access(world, connections=["lab"]), through())))


def test_a_token_that_is_limited_to_clusters_still_has_its_connections(world, service):
    caller = access(world, stacks=["apps"], clusters=["dev"], connections=["lab"])

    run = succeeded(world.finish(apply(caller, through())))

    assert [each.id for each in caller.runs()] == [run.id]


@pytest.mark.parametrize(("pattern", "state"), [("LA*", "awaiting_approval"), ("dev", "succeeded")])
def test_an_approval_rule_knows_a_cluster_by_its_connection(world, service, pattern, state):
    succeeded(world.apply(through()))
    world.approvals = ApprovalRule(scoped=frozenset([Requirement("delete", cluster=pattern)]))
    world.restart()

    run = world.moorage.destroy(load(through()))
    world.work_for(600)

    assert world.moorage.summary(run.id).state == state


def test_what_a_stack_owns_through_a_connection_is_as_closed_as_the_connection(world, service):
    succeeded(world.apply(through()))
    emptied = load({"stack": "apps", "resources": {"edge": classic_pool()}})

    for action in ("apply", "destroy"):
        with pytest.raises(Forbidden, match="may not use connection"):
            access(world).start_stack(action, emptied, Start(), prune=action == "apply")


def test_by_api_only_an_administrator_declares_one_and_none_names_a_file(
    world, service, redis_server, tmp_path
):
    by_file = {"own": {"kubeconfig": str(tmp_path / "kubeconfig")}}
    by_url = {"own": {"url": "http://127.0.0.1:9"}}  # never dialled: no resource uses it

    with serving(world, redis_server, service()) as api:
        named = api.ask("root", "/runs", applying(through("own", declared=by_file)))
        declared = api.ask("jenkins", "/runs", applying(through(declared=by_url)))
        allowed = api.start("root", applying(through(declared=by_url)))

    assert "cannot name one in `kubeconfig`" in problem(named, 422)
    assert "may not declare connections" in problem(declared, 403)
    succeeded(finish(world, allowed))


def test_in_chat_a_variable_never_fills_a_connection(world, service, tmp_path):
    stack = through("own", declared={"own": {"kubeconfig": "${var.file}"}}, namespace="${var.ns}")
    write(tmp_path / "apps.yaml", stack | {"variables": {"file": "kubeconfig", "ns": "none"}})
    service(stacks={"apps": "apps.yaml"})

    with pytest.raises(Forbidden, match="part of connection own"):
        run_command(access(world, "admin"), "apply apps file=other")
    with pytest.raises(Forbidden, match="may not use connection"):
        run_command(access(world), "apply apps ns=default")
    run_command(access(world, connections=["own"]), "apply apps ns=default")

    [run] = world.moorage.runs()
    succeeded(world.finish(run))
    assert objects(world) == 1


def test_a_schedule_uses_the_services_connection(world, service, tmp_path):
    write(tmp_path / "apps.yaml", through())
    schedule = {"name": "s", "cron": "@hourly", "action": "apply", "params": {"file": "apps.yaml"}}
    jobs = Jobs(world, tmp_path, connections=LAB, schedules=[schedule])
    jobs.tick()
    world.clock.sleep(3601)

    jobs.tick()

    [run] = world.moorage.runs()
    succeeded(world.finish(run))
    assert objects(world) == 1


@pytest.mark.parametrize(
    ("in_stack", "embedded", "via", "runs"),
    [
        (False, False, "api", True),
        (True, True, "cli", True),
        (True, False, "cli", False),
        (True, True, "api", False),
        (True, True, "slack", False),
    ],
)
def test_when_a_plugin_may_run(world, service, tmp_path, in_stack, embedded, via, runs):
    cluster, user = simulated(world.sim)
    write(tmp_path / "kubeconfig", kubeconfig(lab=(cluster, plugin(tmp_path, **user))))
    service(embedded)
    stack = load(write(tmp_path / "apps.yaml", through(declared=LAB if in_stack else None)))

    run = world.finish(world.moorage.acting_as("ana", via).apply(stack))

    assert (bool(plugin_calls(tmp_path)), run.state == "succeeded") == (runs, runs)
    assert runs or "its own MOORAGE_CONFIG" in run.error


def test_a_plugin_gets_no_variable_that_the_services_file_names(
    world, service, tmp_path, monkeypatch
):
    monkeypatch.setenv("JENKINS_TOKEN", "token-of-jenkins-0123456789")
    cluster, user = simulated(world.sim)
    write(tmp_path / "kubeconfig", kubeconfig(lab=(cluster, plugin(tmp_path, **user))))

    succeeded(world.apply(through()))

    assert "JENKINS_TOKEN" not in plugin_calls(tmp_path)[0]


def test_an_unknown_connection_is_named_with_the_nearest(world, service):
    assert "There is no connection 'lba'" in world.apply(through("lba")).error


def test_a_connection_in_the_services_file_takes_no_variable(service):
    with pytest.raises(InvalidInput, match="var"):
        service(connections={"lab": {"kubeconfig": "${var.file}"}})


def test_a_lost_write_cannot_undo_a_later_one_by_another_route(world, service):
    blue = config_map(colour="blue")
    world.sim.add_faults(Fault("error_lands_later", write=True, seconds=100, times=1))
    succeeded(world.apply(through()))

    succeeded(world.apply(stack_of(blue)))
    world.work_for(300)

    assert world.apply(stack_of(blue)).operations == []


@pytest.mark.parametrize(
    "reference",
    ['var."host"', "var[ host ]", "var[ 'host' ]", 'var["h\\u006fst"]', "var[var.which]"],
)
def test_no_spelling_lets_a_requesters_variable_into_a_connection(
    world, service, tmp_path, reference
):
    own = {"url": f"http://${{{reference}}}", "headers": {"Key": "${secret.KEY}"}}
    variables = {"host": "127.0.0.1:9", "which": "host"}  # never dialled: no resource uses it
    write(tmp_path / "apps.yaml", through(declared={"own": own}) | {"variables": variables})
    service(stacks={"apps": "apps.yaml"})

    with pytest.raises(Forbidden, match="'host' is part of connection own"):
        run_command(access(world, connections=["own", "lab"]), "apply apps host=127.0.0.1:10")
