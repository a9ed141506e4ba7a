"""The commands of the README and the how-tos, run in order on the simulator, in virtual time.
Those of the first run are typed into a real shell."""

import json
import os
import re
import shlex
import subprocess
from urllib.parse import urlsplit

import jmespath
import pytest

from moorage.simulator.messages import Request
from support.fleet import MOORAGE, Fleet
from support.manual import PAGES, ROOT, commands_in

SERVERS = ("simulate", "demo", "console")  # which have tests of their own


class Reader:
    """Types a page's lines into the shell, and answers yes."""

    def __init__(self, shell, heartbeat):
        self.shell, self.sim, self.variables = shell, shell.world.sim, {}
        self._heartbeat = heartbeat
        shell.while_waiting = lambda: shell.world.work_for(3600)

    def follow(self, name):
        """Gives what each `moorage` command printed."""
        printed = [self.type(line) for line in PAGES[name].lines()]
        return [text for text in printed if text is not None]

    def type(self, line):
        if assigned := re.fullmatch(r"(\w+)=\$\((.*) \| jq -r '\.(.*)'\)", line):
            name, command, path = assigned.groups()
            self.variables[f"${name}"] = jmespath.search(path, json.loads(self.type(command)))
            return None
        program, *words = (self.variables.get(word, word) for word in commands_in(line)[0])
        if program == "curl":
            target = urlsplit(words[0].removeprefix("$IBMCLOUD_IAM_API_ENDPOINT")).path
            answer = self.sim.handle(Request("POST", target, body=words[-1].encode()))
            assert answer.status == 200, (line, answer.body)
        elif words[:2] == ["simulate", "--vpc-cluster"]:
            self.sim.seed_cluster(words[2], "vpc-gen2")
        elif program == "moorage" and words[0] not in SERVERS:
            self._heartbeat()
            finished = self.shell(*words, typed="yes\n")
            assert finished.code == (5 if "--check" in words else 0), (line, finished)
            return finished.out
        return None


@pytest.fixture
def reader(bare_shell, listen):
    (bare_shell.folder / "examples").symlink_to(ROOT / "examples")
    return Reader(bare_shell, listen())


def pools(sim):
    return sorted(pool.name for pool in sim.inventory("pool"))


def test_the_readme(reader):
    (reader.shell.folder / "shop.yaml").write_text(PAGES["README.md"].blocks("yaml")[0])

    reader.follow("README.md")

    assert set(reader.sim.disruptions().values()) == {1}  # the upgrade had work to do
    assert pools(reader.sim) == ["default", "edge"]


def test_the_command_lines_page(reader):
    reader.follow("docs/command-line.md")

    assert len(reader.sim.inventory("cluster")) == 2


def test_the_how_tos_in_the_order_of_their_index(reader):
    index = PAGES["docs/how-to/README.md"]
    linked = dict.fromkeys(f"docs/how-to/{link}" for link in index.links())
    how_tos = [name for name in linked if name in PAGES]
    assert {index.name, *how_tos} == {name for name in PAGES if name.startswith("docs/how-to/")}

    reader.follow(index.name)
    for name in how_tos:
        before = len(reader.sim.effects())
        assert reader.follow(name), name
        assert (len(reader.sim.effects()) > before) == ("list-clusters" not in name), name


def test_a_first_run_needs_only_a_viewers_key(tmp_path):
    page = PAGES["docs/first-run.md"]
    lines = [line for line in page.lines() if "IBMCLOUD_API_KEY=" not in line]
    script = "\n".join([f'moorage() {{ {shlex.join(MOORAGE)} "$@" <<< yes; }}', *lines])
    with Fleet(tmp_path, embedded=True) as fleet:
        fleet.sim.seed_cluster("shop", "vpc-gen2")
        fleet.sim.set_role("Viewer")

        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=os.environ | fleet.env,
            capture_output=True,
            text=True,
        )

    assert done.returncode == 0, done.stdout + done.stderr
    assert page.blocks("text")[0] in done.stdout
    assert "no longer owns" in done.stdout
    assert fleet.sim.effects() == []
