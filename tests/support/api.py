"""The API on a real port: in this process over a World, or as `moorage api` in a Fleet."""

import re
import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import yaml

from moorage.interfaces.api.app import create_app
from moorage.interfaces.api.server import make_server
from moorage.service.configuration.loading import load_configuration
from support import slack_standin
from support.iks_stacks import classic_pool
from support.redis_server import wait_for

GRANTS = {
    "dashboard": {"role": "viewer"},
    "jenkins": {"role": "operator"},
    "ana": {"role": "approver"},
    "ben": {"role": "approver"},
    "root": {"role": "admin"},
    "team": {"role": "approver", "stacks": ["shop"], "clusters": ["dev"]},
}
ENVIRONMENT = {f"{name.upper()}_TOKEN": f"token-of-{name}-0123456789" for name in GRANTS}
ENVIRONMENT |= slack_standin.ENVIRONMENT


def bearer(name):
    return {"Authorization": f"Bearer {ENVIRONMENT[f'{name.upper()}_TOKEN']}"}


def slack_id(name):
    return f"U0{name.upper()}"


def resize(size=3, cluster="dev"):
    return {
        "action": "resize-pool",
        "params": {"cluster": cluster, "pool": "default", "size": size},
    }


def pool_stack(name="shop", cluster="dev", **changes):
    return {"stack": name, "resources": {"edge": classic_pool(cluster=cluster, **changes)}}


def applying(stack, action="apply", **params):
    return {"action": action, "params": {"stack": stack, **params}}


def write_configuration(folder, slack=None, **sections):
    """Everyone in GRANTS has a token, and with `slack` is a member of that workspace."""
    grants = [{"name": name, **grant} for name, grant in GRANTS.items()]
    tokens = [grant | {"token_env": f"{grant['name'].upper()}_TOKEN"} for grant in grants]
    if slack:
        users = [grant | {"id": slack_id(grant["name"])} for grant in grants]
        sections["slack"] = {"users": users, **slack}
    path = folder / "moorage.yaml"
    path.write_text(yaml.safe_dump({"tokens": tokens} | sections))
    return path


class Api(httpx.Client):
    def __init__(self, url):
        limits = httpx.Limits(max_connections=None)
        super().__init__(base_url=url, timeout=120, limits=limits, trust_env=False)

    def read(self, who, path, **query):
        return self.get(f"/v1{path}", headers=bearer(who), params=query or None)

    def ask(self, who, path, body=None, key=None, **options):
        headers = bearer(who) | ({"Idempotency-Key": key} if key else {})
        return self.post(f"/v1{path}", json=body, headers=headers, **options)

    def start(self, who, body, key=None):
        """The run's id."""
        answer = self.ask(who, "/runs", body, key)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]


@contextmanager
def serving(world, redis, configuration_path):
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        configuration = load_configuration(configuration_path)
        world.approvals = configuration.approval_rule
        world.restart(MOORAGE_REDIS_URL=redis.url)
        server = make_server(create_app(world.settings, configuration, world.service))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        yield stack.enter_context(Api(f"http://127.0.0.1:{listener.getsockname()[1]}"))


def spawn_api(fleet):
    """The process, and a client of it."""
    process = fleet.spawn("api", "--port", 0)

    def address():
        assert process.poll() is None, process.log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+", process.log.read_text())

    return process, fleet.enter_context(Api(wait_for(address, "the API")[0]))


def finish(world, run_id):
    return world.finish(world.moorage.summary(run_id))


def problem(answer, status):
    """The detail of an answer that must be an RFC 9457 problem."""
    assert answer.status_code == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json()["status"] == status
    return answer.json()["detail"]
