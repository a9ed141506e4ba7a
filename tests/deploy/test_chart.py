"""The Helm chart, with the real Helm and a real API server."""

import subprocess

import httpx
import pytest
import yaml

from moorage.interfaces.processes.ports import is_listening
from moorage.service.configuration.loading import load_configuration
from support.containers import ROOT, Container, helm_and_compose
from support.kube_apiserver import kube_apiserver

CHART, EXAMPLE = ROOT / "deploy/helm/moorage", ROOT / "examples/service/helm-values.yaml"
TOKEN = "a-token-for-the-chart-s-test-with-a-$-in-it"


@pytest.fixture
def helm(tmp_path):
    def run(*arguments, **values):
        (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
        files = ["--values", EXAMPLE, "--values", tmp_path / "values.yaml"]
        command = [helm_and_compose()[0], *arguments, CHART, *files]
        return subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True)

    return run


def rendered(helm, **values):
    done = helm("template", "moorage", **values)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def test_it_passes_lint(helm):
    done = helm("lint", "--strict")

    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"redis": {"secret": ""}}, "Set redis.secret"),
        ({"image": {"repository": ""}}, "Set image.repository"),
        ({"worker": {"replica": 3}}, "replica"),
        ({"publicUrl": ""}, "An Ingress needs publicUrl"),
        ({"existingConfigMap": "own"}, "one or the other"),
        ({"files": {"moorage.yaml": "{}"}}, "file once"),
        ({"env": {"MOORAGE_REDIS_URL": "redis://a"}}, "in the Secret"),
    ],
)
def test_a_wrong_value_is_named(helm, values, message):
    done = helm("template", "moorage", **values)

    assert done.returncode == 1
    assert message in done.stderr


def test_values_stay_as_they_were_typed(helm, tmp_path):
    env = {"MOORAGE_READ_ONLY": True, "MOORAGE_RATE_LIMIT": 1000000, "NOTE": "$(HOME): 'a'"}
    files = {"shop.yaml": "size: ${var.size}\n"}

    objects = rendered(helm, env=env, image={"tag": 20270105}, config=None, files=files)

    (worker,) = objects["Deployment", "moorage-worker"]["spec"]["template"]["spec"]["containers"]
    found = {each["name"]: each.get("value") for each in worker["env"]}
    assert [found[name] for name in env] == ["true", "1000000", "$$(HOME): 'a'"]
    assert worker["image"].endswith(":20270105")
    data = objects["ConfigMap", "moorage-config"]["data"]
    (tmp_path / "moorage.yaml").write_text(data.pop("moorage.yaml"))
    assert not load_configuration(tmp_path / "moorage.yaml").tokens
    assert data == files


def test_a_real_api_server_takes_it_under_the_restricted_level(helm, tmp_path):
    worker = {
        "trustedProfile": "moorage",
        "volumes": [{"name": "kube", "secret": {"secretName": "kubeconfig"}}],
        "volumeMounts": [{"name": "kube", "mountPath": "/etc/kube"}],
    }
    with kube_apiserver() as server:
        namespace = server.new_namespace()
        level = {"pod-security.kubernetes.io/enforce": "restricted"}
        server.edit(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": level}})
        (tmp_path / "kubeconfig").write_text(
            yaml.safe_dump(server.kubeconfig | {"current-context": "test"})
        )
        where = ("--namespace", namespace, "--kubeconfig", tmp_path / "kubeconfig")

        done = helm("install", "moorage", *where, worker=worker, image={"pullSecrets": ["icr"]})

        assert done.returncode == 0, done.stderr
        deployments = server.get(f"/apis/apps/v1/namespaces/{namespace}/deployments")["items"]
        budgets = server.get(f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets")
        assert (len(deployments), len(budgets["items"])) == (3, 2)
        # The level is enforced on pods, which no controller makes here.
        pods = f"/api/v1/namespaces/{namespace}/pods"
        for deployment in deployments:
            pod = deployment["spec"]["template"]
            pod["metadata"]["generateName"] = "pod-"
            server.create(pods, pod)
            # OpenShift's restricted policy refuses an id that it did not assign.
            assert not any(id in str(pod) for id in ("runAsUser", "runAsGroup", "fsGroup"))
            del pod["spec"]["securityContext"]
            assert "violates PodSecurity" in server.http.post(pods, json=pod).text


def test_its_containers_run_and_pass_their_probes(helm, fleet):
    fleet.sim.seed_cluster("dev", size=1)
    cloud = fleet.server.environment()
    secrets = {
        "moorage-redis": {"MOORAGE_REDIS_URL": fleet.redis.url},
        "moorage-worker": {"IBMCLOUD_API_KEY": cloud.pop("IBMCLOUD_API_KEY")},
        "moorage-api": {"CI_TOKEN": TOKEN},
        "moorage-flower": {"FLOWER_BASIC_AUTH": "ops:pa$word"},
    }
    objects = rendered(helm, env=cloud | {"IBMCLOUD_REGION": "us-south"})
    for name, text in objects["ConfigMap", "moorage-config"]["data"].items():
        (fleet.folder / name).write_text(text)
    running, specs = {}, {}
    for part in ("worker", "api", "flower"):
        (spec,) = objects["Deployment", f"moorage-{part}"]["spec"]["template"]["spec"]["containers"]
        specs[part] = spec
        running[part] = Container(fleet, spec["args"], environment(spec, secrets), fleet.folder)

    for part, container in running.items():
        probe = specs[part]["readinessProbe"]
        container.wait_until(lambda: passes(container, probe))  # noqa: B023
        assert passes(container, specs[part]["livenessProbe"])
    body = {"action": "resize-pool", "params": {"cluster": "dev", "pool": "default", "size": 2}}
    headers = {"Authorization": f"Bearer {TOKEN}"}
    started = httpx.post(f"{running['api'].url}/v1/runs", json=body, headers=headers, timeout=60)

    assert started.is_success, started.text
    assert fleet.moorage.wait(started.json()["id"], timeout=200).state == "succeeded"
    assert httpx.get(f"{running['flower'].url}/tasks", auth=("ops", "pa$word")).is_success
    running["worker"].process.terminate()
    assert running["worker"].process.wait(60) == 0
    assert not passes(running["worker"], specs["worker"]["readinessProbe"])
    assert passes(running["api"], specs["api"]["readinessProbe"])


def environment(container, secrets):
    env = {}
    for source in container["envFrom"]:
        env |= secrets[source["secretRef"]["name"]]
    for each in container["env"]:
        held = each.get("valueFrom", {}).get("secretKeyRef")
        env[each["name"]] = secrets[held["name"]][held["key"]] if held else each["value"]
    return env


def passes(container, probe):
    if "exec" in probe:
        return container.run(*probe["exec"]["command"])[0] == 0
    if not is_listening("127.0.0.1", container.port):
        return False
    return "tcpSocket" in probe or httpx.get(container.url + probe["httpGet"]["path"]).is_success
