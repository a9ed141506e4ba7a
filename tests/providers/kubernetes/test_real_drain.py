"""Drains and the autoscaler's ConfigMap against a real API server, one visit at a time."""

import json

import pytest

from moorage.config.settings import Settings
from moorage.providers.kubernetes import autoscaler, drain
from moorage.sdk.registry import APIS
from moorage.sdk.steps import Broken, Ready, Seen, Send, Waiting
from moorage.simulator import Fault, Simulator
from moorage.simulator.server import environment
from moorage.transport.calls import CallFailed, Outcome
from moorage.transport.session import Client
from support.kube_apiserver import RoutingTransport
from support.kube_nodes import Node, set_budget
from support.sim_transport import SimulatorTransport

CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/iks-ca-configmap"


class Driver:
    """Rebuilds a series from a stored memo on every visit, as the engine does."""

    def __init__(self, server):
        self.sim, self.now = Simulator(clock=lambda: 0), 0
        self.cluster = self.sim.seed_cluster("shop")
        self.sim.set_kubeconfig(self.cluster, server.kubeconfig)
        self.transport = RoutingTransport(server, SimulatorTransport(self.sim))
        settings = Settings.from_env(environment(self.sim))
        self.client = Client(settings, APIS, transport=self.transport, clock=lambda: self.now)
        self.memo, self.done, self.answers = {}, [], []
        self.before_send = lambda: None

    def run(self, steps, *arguments):
        """None once all is done; else what the series waits for, or why it is broken."""
        for _ in range(100):
            self.now += 0.01
            cloud = self.client.session("us-south", self.now)
            cloud.moment = self.now
            self.memo = json.loads(json.dumps(self.memo))
            series = steps(cloud, self.memo, self.cluster, *arguments)
            if not (step := next((s for s in series if s.name not in self.done), None)):
                return None
            parts = step.parts() if step.parts else [step]
            looks = [(part, part.look(None) if part.look else Seen()) for part in parts]
            if orders := [(part, look) for part, look in looks if isinstance(look, Send)]:
                held = list(filter(None, (self.send(cloud, *order) for order in orders)))
                if len(held) == len(orders):
                    return Waiting(held[0])
                continue
            verdict = next((look for _, look in looks if not isinstance(look, Seen)), Seen())
            if isinstance(verdict, Seen):
                verdict = step.progress() if step.progress else Ready()
            if not isinstance(verdict, Ready):
                return verdict
            self.done.append(step.name)
        raise AssertionError(f"no end in sight: {self.answers[-1]}")

    def send(self, cloud, step, order):
        """Why the write was not taken, if the step can say."""
        self.before_send()
        self.answers.append(answer := cloud.prepare(order.call).send(lambda: True))
        outcome = step.classify(answer) or answer.outcome
        assert outcome is not Outcome.REFUSED, answer
        advice = outcome is Outcome.NOT_TAKEN and step.advise and step.advise(answer)
        return advice and f"{step.name}: {advice}"


@pytest.fixture
def driver(server):
    driver = Driver(server)
    yield driver
    driver.client.close()


class Worker(Node):
    def drain(self, driver):
        return driver.run(drain.drain_steps, {self.id: self.ip}, self.id)


@pytest.fixture
def worker(server, namespace):
    return Worker(server, namespace)


def test_a_budget_holds_the_drain_up_by_name_until_it_allows(server, namespace, driver, worker):
    for name in ("web-1", "web-2"):
        worker.start(name, labels={"app": "web"})
    set_budget(server, namespace, healthy=3)

    waiting = worker.drain(driver)

    assert worker.cordoned
    assert f"pod {namespace}/web-2" in waiting.text
    assert f"PodDisruptionBudget {namespace}/web " in waiting.text
    assert worker.stop_evicted() == ["web-1"]

    set_budget(server, namespace, healthy=3)
    assert worker.drain(driver).text == f"pod {namespace}/web-2 to stop"
    assert worker.stop_evicted() == ["web-2"]
    assert worker.drain(driver) is None


def test_a_budget_used_up_after_the_look_answers_429_and_is_waited_for(
    server, namespace, driver, worker
):
    worker.start("web-1", labels={"app": "web"})
    driver.run(drain.cordon_steps, {worker.id: worker.ip})
    set_budget(server, namespace, healthy=3)
    driver.before_send = lambda: set_budget(server, namespace, healthy=2)

    waiting = worker.drain(driver)

    assert driver.answers[-1].status == 429
    assert f"PodDisruptionBudget {namespace}/web " in waiting.text
    assert worker.stop_evicted() == []


def test_an_unready_pod_goes_although_its_budget_allows_nothing(server, namespace, driver, worker):
    worker.start("web-1", ready="False", labels={"app": "web"})
    set_budget(server, namespace, healthy=2)

    worker.drain(driver)

    assert worker.stop_evicted() == ["web-1"]


def test_overlapping_budgets_are_both_named(server, namespace, driver, worker):
    worker.start("web-1", labels={"app": "web"})
    for name in ("one", "two"):
        set_budget(server, namespace, healthy=3, name=name)

    assert f"{namespace}/one and {namespace}/two overlap" in worker.drain(driver).text


def test_daemon_mirror_finished_and_other_nodes_pods_stay(server, namespace, driver, worker):
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "logs", "uid": "1"}
    worker.start("logs", ownerReferences=[owner | {"controller": True}])
    worker.start("proxy", annotations={"kubernetes.io/config.mirror": "x"})
    worker.start("report", phase="Succeeded")
    Worker(server, namespace).start("elsewhere")

    assert worker.drain(driver) is None
    assert driver.transport.writes == [f"PATCH {worker.path}"]


def test_a_straggler_is_evicted_too(driver, worker):
    worker.start("first")
    worker.drain(driver)
    worker.start("late")
    assert worker.stop_evicted() == ["first"]

    worker.drain(driver)

    assert worker.stop_evicted() == ["late"]
    assert worker.drain(driver) is None


def test_a_pod_that_keeps_coming_back_is_named_instead_of_evicted_for_ever(driver, worker):
    for _ in range(drain.MOST_ROUNDS):
        worker.start("tolerant")
        worker.drain(driver)
        assert worker.stop_evicted() == ["tolerant"]
    worker.start("tolerant")

    assert "tolerant to stop coming back" in worker.drain(driver).text
    assert worker.stop_evicted() == []


def test_a_dead_nodes_pods_are_not_waited_for(server, driver, worker):
    worker.start("web-1")
    silent = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    server.edit(f"{worker.path}/status", {"status": silent}, "controller")

    assert worker.drain(driver) is None
    assert worker.stop_evicted() == ["web-1"]


def test_a_sick_nodes_pods_get_their_grace_period_and_no_more(server, driver, worker):
    worker.start("web-1")
    sick = {"conditions": [{"type": "Ready", "status": "False"}]}
    server.edit(f"{worker.path}/status", {"status": sick}, "kubelet")

    assert worker.drain(driver).text.endswith("web-1 to stop")
    driver.now += 80
    assert worker.drain(driver).text.endswith("web-1 to stop")
    driver.now += 20
    assert worker.drain(driver) is None


@pytest.mark.parametrize(
    ("metadata", "cure"),
    [({}, "web-1 --force`"), ({"finalizers": ["example.com/save"]}, "finalizer example.com/save")],
)
def test_a_pod_that_does_not_stop_is_named_with_its_cure(driver, worker, metadata, cure):
    worker.start("web-1", **metadata)
    assert cure not in worker.drain(driver).text
    driver.now += 100

    assert cure in worker.drain(driver).text


def test_an_unready_pod_is_not_held_up_by_its_healthy_sibling(server, namespace, driver, worker):
    worker.start("web-a", labels={"app": "web"})
    worker.start("web-b", ready="False", labels={"app": "web"})
    set_budget(server, namespace, healthy=1, needs=1)

    assert "web-a" in worker.drain(driver).text
    assert worker.stop_evicted() == ["web-b"]


def test_only_our_own_cordons_are_lifted(server, namespace, driver):
    ours = Worker(server, namespace, labelled=False)
    theirs = Worker(server, namespace, cordoned=True)
    workers = {ours.id: ours.ip, theirs.id: theirs.ip, "never-joined": "192.0.2.1"}
    assert driver.run(drain.drain_steps, workers, "pool edge") is None
    assert ours.cordoned

    assert driver.run(drain.uncordon_steps) is None

    assert (ours.cordoned, theirs.cordoned) == (False, True)


def test_a_successor_with_the_same_address_is_left_alone(driver, worker):
    worker.start("web-1")

    assert driver.run(drain.drain_steps, {"its-predecessor": worker.ip}, "it") is None
    assert driver.transport.writes == []


def test_the_autoscalers_entry_moves_without_losing_a_concurrent_edit(server, driver):
    def store(*entries):
        server.edit(CONFIG_MAP, {"data": {"workerPoolsConfig.json": json.dumps(entries)}})

    def stored():
        return json.loads(server.get(CONFIG_MAP)["data"]["workerPoolsConfig.json"])

    assert isinstance(driver.run(autoscaler.release_steps, "default"), Broken)
    entry = {"name": "default", "minSize": 1, "maxSize": 7, "enabled": True}
    other = entry | {"name": "batch"}
    server.create(CONFIG_MAP.rpartition("/")[0], {"metadata": {"name": "iks-ca-configmap"}})
    store(entry)
    driver.sim.seed_pool("shop", "next")
    driver.sim.autoscale("shop", "default")
    driver.before_send = lambda: driver.answers or store(entry, other)

    assert "let go of pool default" in driver.run(autoscaler.release_steps, "default").text
    assert [answer.status for answer in driver.answers] == [409, 200]
    assert stored() == [entry | {"enabled": False}, other]
    driver.sim.autoscale("shop", "default", enabled=False)
    assert driver.run(autoscaler.release_steps, "default") is None

    assert "take up pool next" in driver.run(autoscaler.hand_over_steps, "default", "next").text
    assert stored() == [other, entry | {"name": "next"}]
    driver.sim.autoscale("shop", "next")
    assert driver.run(autoscaler.hand_over_steps, "default", "next") is None


def test_a_stray_404_on_a_list_is_not_taken_for_an_empty_cluster(driver):
    cluster = driver.sim.seed_cluster("simulated")
    driver.sim.add_faults(Fault("stray_404", route="kube.*"))
    cloud = driver.client.session("us-south", 0)
    first = next(drain.cordon_steps(cloud, {}, cluster, {"worker": "10.0.0.1"}))

    with pytest.raises(CallFailed):
        first.look(None)
