"""For the generator: copies the release's samples and timings, since today's may change."""

import json

import yaml
from formats.stage import DURATIONS, SAMPLES, Stage, apply

from moorage.simulator import tables
from support import samples
from support.kube_stacks import deployment, document
from support.world import EXAMPLES


def quick_durations():
    """Few polls, yet every kind has a moment at which it waits."""
    waits = (
        "vpc.",
        "iks.secret_create",
        "iks.secret_update",
        "iks.secret_delete",
        "iks.alb_change",
    )
    return {
        name: 8 if name.startswith(waits) else seconds / 50
        for name, seconds in tables.DURATIONS.items()
    }


def rarer_lives():
    """Stacks and their edits, for the steps that no sample reaches."""

    def sample(address, **changes):
        return {address: samples.SAMPLES[address].resource | changes}

    documents = [*yaml.safe_load_all((EXAMPLES / "backups.k8s.yaml").read_text()), deployment()]
    documents[0]["spec"]["target"] = "nightly"
    dal12 = {"zone": "dal12", "private_vlan_id": "1002", "public_vlan_id": "2002"}
    tcp = {"name": "plain", "protocol": "tcp", "health_type": "tcp"}
    return {
        "a load balancer with its parts": (
            sample("lb") | sample("backend") | sample("member") | sample("http"),
            [],
        ),
        "a listener's protocol": (
            sample("backend") | {"plain": sample("backend", **tcp)["backend"]} | sample("http"),
            [{"http": {"protocol": "tcp", "default_pool": "${plain.id}"}}],
        ),
        "custom resources": (
            sample("settings", manifest=document("List", "all", items=documents)),
            [],
        ),
        "a VPC's defaults": (
            sample("net", default_security_group_name="usual", tags=["team:a"]),
            [{"net": {"tags": ["team:b"]}}],
        ),
        "a certificate fetched again": (sample("tls"), [{"tls": {"update_secret": 1}}]),
        "a zone's ALBs": (sample("dal12", wait_till_albs=True), []),
        "a pool's zones and system": (
            sample("edge"),
            [{"edge": {"zones": [dal12], "operating_system": "UBUNTU_22_64"}}],
        ),
        "a cluster that is normal": (sample("classic", wait_till="Normal"), []),
        "a cluster with one worker": (sample("gen2", wait_till="OneWorkerNodeReady"), []),
    }


def freeze_samples(server, folder):
    """The release's sample of each kind, and a tape of someone else's objects for it to lie on."""
    write_json(DURATIONS, quick_durations())
    stage = Stage(server, folder)
    stage.cloud.control("seed_cluster", "shop", size=1, version=samples.VERSION)
    changes = {
        "net": {"name": "ground"},
        "front": {"name": "ground", "ipv4_cidr_block": "10.240.0.0/24"},
        "group": {"name": "ground"},
        "lb": {"name": "ground"},
        "backend": {"name": "web", "algorithm": "weighted_round_robin"},
        "gen2": {"name": "shop-vpc"},
    }
    resources = {name: samples.SAMPLES[name].resource | each for name, each in changes.items()}
    outputs = {name: f"${{{name}.id}}" for name in resources}
    run = stage.ask(apply(samples.stack_of("ground", resources, {}) | {"outputs": outputs}))
    ids = stage.until_stopped(run).outputs
    [ids["classic"]] = (each.id for each in stage.world.sim.inventory() if each.name == "shop")
    stage.world.clock.sleep(600)
    stage.cloud.control("clear_faults")  # a replay then ends here, with everything ready

    lives = {
        sample.kind: ({address: sample.resource}, [{address: edit} for edit in sample.edits])
        for address, sample in samples.SAMPLES.items()
    }
    stacks = {}
    for name, (resources, edits) in (lives | rarer_lives()).items():
        stacks[name] = {"create": samples.stack_of("sample", resources, ids)}
        for number, edit in enumerate(edits, 1):
            resources = {key: each | edit.get(key, {}) for key, each in resources.items()}
            changed = ", ".join(attribute for each in edit.values() for attribute in each)
            stacks[name][f"update {number} ({changed})"] = samples.stack_of(
                "sample", resources, ids
            )
    write_json(SAMPLES, {"ground": stage.cloud.tape, "stacks": stacks})


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n")
