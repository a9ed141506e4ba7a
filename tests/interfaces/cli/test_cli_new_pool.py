import json
import shlex

import pytest

from support.running_clusters import pool_id

POOL, ZONE = "ibm_container_worker_pool", "ibm_container_worker_pool_zone_attachment"
MODULE = 'module.fleet["eu"]'


def state_with(shell, **ids_by_type):
    resources = [
        {
            "module": MODULE,
            "type": type_,
            "name": "all",
            "instances": [{"index_key": key, "attributes": {"id": id}} for key, id in ids.items()],
        }
        for type_, ids in ids_by_type.items()
    ]
    path = shell.folder / "terraform.tfstate"
    path.write_text(json.dumps({"version": 4, "resources": resources}))
    return path


@pytest.mark.parametrize("name", ["web", "large"])
def test_a_new_pool_is_handed_to_the_addresses_that_held_the_old(shell, name):
    old, other = (shell.world.sim.seed_pool("shop", each) for each in ("web", "db"))
    cluster = old.partition("-")[0]
    pools = {"web": f"shop/{old}", "db": f"shop/{other}", "namesake": "elsewhere/web"}
    zones = {0: f"{cluster}/web/dal10", 'by "${id}"': f"shop/{old}/dal12", 2: "shop/db/dal10"}
    state = state_with(shell, **{POOL: pools, ZONE: zones})
    request = {"cluster": "shop", "pool": "web", "flavor": "big", "new_name": name, "drain": False}
    run = shell.world.act("replace-pool", **request)
    assert f"moorage terraform {run.id} --state -" in run.next_steps[0]

    printed = shell("terraform", run.id, "--state", state)

    new, odd = pool_id(shell.world, name), f'{MODULE}.{ZONE}.all["by \\"$${{id}}\\""]'
    assert shell("terraform", run.id, "--state", state, "--json").json == [
        {"to": f'{MODULE}.{POOL}.all["{name}"]', "id": f"shop/{new}"},
        {"to": f"{MODULE}.{ZONE}.all[0]", "id": f"{cluster}/{name}/dal10"},
        {"to": odd, "id": f"shop/{new}/dal12"},
    ]
    [command] = [line for line in printed.out.splitlines() if "state rm" in line]
    forgotten = [f'{MODULE}.{POOL}.all["web"]', f"{MODULE}.{ZONE}.all[0]", odd]
    assert shlex.split(command[1:]) == ["terraform", "state", "rm", *forgotten]
    assert "machine_type" in printed.out


def test_another_run_or_another_state_is_refused(shell):
    state = state_with(shell, **{POOL: {"db": "shop/db"}})
    request = {"cluster": "shop", "pool": "default", "flavor": "big", "drain": False}

    planned = shell.world.act("replace-pool", dry_run=True, **request)
    assert "has replaced no pool" in shell("terraform", planned.id, "--state", state).err
    done = shell.world.act("replace-pool", **request)
    assert "holds no resource" in shell("terraform", done.id, "--state", state).err
