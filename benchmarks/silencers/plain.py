"""The peers' step. Alertmanager takes no idempotency key."""

import os

import httpx

client = httpx.Client(base_url=os.environ["ALERTMANAGER"], trust_env=False)


def silence(cluster):
    body = {
        "comment": f"quiet {cluster}",
        "createdBy": "ops",
        "matchers": [{"name": "cluster", "value": cluster, "isRegex": False}],
        "startsAt": "2020-01-01T00:00:00Z",
        "endsAt": "2099-01-01T00:00:00Z",
    }
    return client.post("/silences", json=body).raise_for_status().json()["silenceID"]
