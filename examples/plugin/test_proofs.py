"""Needs an Alertmanager to write to, at ALERTMANAGER_URL."""

import os

import httpx
from moorage_alertmanager.silence import Silence
from moorage_alertmanager.silence_alerts import SilenceAlerts

from moorage.sdk.testing import prove_action, prove_kind

URL = os.environ["ALERTMANAGER_URL"] + "/api/v2"
CONNECTIONS = {"alerts": {"url": URL}}
DISK = {"connection": "alerts", "labels": {"alertname": "DiskFull"}}


def count() -> int:
    silences = httpx.get(f"{URL}/silences").json()
    return sum(each["status"]["state"] != "expired" for each in silences)


def test_the_kind() -> None:
    prove_kind(
        Silence,
        {**DISK, "name": "proof", "until": "2099-01-01T00:00:00Z"},
        count=count,
        neighbour={"name": "proof-2"},
        edits=[{"until": "2099-06-01T02:00:00+02:00", "comment": "It takes longer"}],
        connections=CONNECTIONS,
    )


def test_the_action() -> None:
    prove_action(SilenceAlerts, {**DISK, "minutes": 5}, count=count, connections=CONNECTIONS)
