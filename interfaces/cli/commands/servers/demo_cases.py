"""The cases that `demo` plays. Each has a stack in examples/ and a preset of the same name."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from .....simulator import API_KEY, Request, Simulator

FLAVORS = ("b3c.4x16", "c3c.16x16", "m3c.8x64", "bx2.4x16")  # that the cases order


@dataclass(frozen=True)
class Case:
    story: str
    time_scale: float  # so that it takes under half a minute
    # Makes what the stack takes for granted, and gives its required variables.
    seed: Callable[[Simulator], dict[str, str]] = lambda _: {}


def _a_cluster(simulator: Simulator) -> dict[str, str]:
    return {"cluster": simulator.seed_cluster("shop")}


def _a_classic_region(simulator: Simulator) -> dict[str, str]:
    """IBM creates a classic cluster only where the account has one already."""
    simulator.seed_cluster("legacy")
    return {}


def _a_network(simulator: Simulator) -> dict[str, str]:
    grant = {"grant_type": "urn:ibm:params:oauth:grant-type:apikey", "apikey": API_KEY}
    token = simulator.handle(Request("POST", "/identity/token", {}, urlencode(grant).encode()))
    headers = {
        "authorization": f"Bearer {token.json()['access_token']}",
        "content-type": "application/json",
    }

    def make(collection: str, **body: Any) -> str:
        target = f"/v1/{collection}?version=2025-01-01&generation=2"
        made = simulator.handle(Request("POST", target, headers, json.dumps(body).encode())).json()
        while not any(item.id == made["id"] and item.usable for item in simulator.inventory()):
            time.sleep(0.01)
        return made["id"]

    vpc = make("vpcs", name="platform")
    subnet = make("subnets", name="workers", vpc={"id": vpc}, ipv4_cidr_block="10.240.0.0/24")
    return {"vpc": vpc, "subnet": subnet}


CASES = {
    "worker-pools": Case(
        "Every pool create and zone attachment takes effect, then answers 500. Sending one again "
        "would fail with 409 and leave it unowned. Moorage looks, adopts it and waits.",
        0.007,
        _a_classic_region,
    ),
    "private-alb": Case(
        "A cluster's ALBs appear long after it is ready, and a private cluster never gets a public "
        "one. Moorage waits for those that it can have, then enables one.",
        0.008,
        _a_classic_region,
    ),
    "ingress-certificate": Case(
        "A new Ingress secret reads 404 at first, and takes minutes. Moorage waits through the "
        "404 until the secret holds the right certificate.",
        0.06,
        _a_cluster,
    ),
    "load-balancer": Case(
        "A load balancer takes one change at a time, and still reads `active` just after one. Its "
        "create answers 500. Moorage adopts it, and is done only when it is active again.",
        0.02,
    ),
    "cluster-and-crds": Case(
        "A cluster that does not exist has no credentials, and a custom resource is unknown until "
        "its CRD is established. One apply makes all three, in order.",
        0.008,
        _a_network,
    ),
}
