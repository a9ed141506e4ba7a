"""`moorage clusters`, with real workers."""

import csv
import io

import yaml

from moorage.interfaces.cli.render.cluster_view import write_csv
from moorage.service.inventory.models import ClusterStatus
from support.fleet import Fleet
from support.two_accounts import ACCOUNTS, KEYS, seed


def test_a_caller_without_a_key_gets_a_table_json_and_csv(tmp_path):
    config = tmp_path / "moorage.yaml"
    config.write_text(yaml.safe_dump({"accounts": ACCOUNTS}))
    with Fleet(tmp_path, env={"MOORAGE_CONFIG": str(config), "IBMCLOUD_API_KEY": ""}) as fleet:
        seed(fleet.sim)
        fleet.worker(env={"DEV_KEY": KEYS["DEV_KEY"]})
        [worker] = (each.id for each in fleet.sim.inventory("worker") if each.account == "0a1b2c")
        fleet.sim.break_worker(worker)

        as_json = fleet.run("clusters", "--json")
        as_csv = fleet.run("clusters", "--csv", "--account", "dev")
        one = fleet.run("clusters", "shop")

    assert (as_json.code, as_csv.code, one.code) == (0, 0, 0)
    assert [(r["account"], r["name"], r["unhealthy"]) for r in as_json.json] == [
        ("dev", "shop", 1),
        ("prod", "", None),
    ]
    assert "Account prod could not be listed" in as_json.err
    [row] = csv.DictReader(io.StringIO(as_csv.out))
    assert (row["name"], row["workers"], row["unhealthy"]) == ("shop", "1", "1")
    assert any(worker in line and "critical" in line for line in one.out.splitlines())


def test_a_command_waits_for_the_worker_that_it_starts(tmp_path):
    with Fleet(tmp_path, embedded=True) as fleet:
        fleet.sim.seed_cluster("shop", "vpc-gen2")
        listed = fleet.run("clusters")

    assert listed.code == 0, listed.err
    assert [line.split()[0] for line in listed.out.splitlines()] == ["Name", "shop"]


def test_a_spreadsheet_takes_no_name_for_a_formula(capsys):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", 'a,"b"\nc']
    write_csv([ClusterStatus(name=text, stacks=[text]) for text in texts], of_workers=False)

    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    shown = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "\\t=1", 'a,"b" c']
    assert [row["name"] for row in rows] == [row["stacks"] for row in rows] == shown
