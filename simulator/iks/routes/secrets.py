"""Routes for Ingress secrets."""

import re
from typing import Any

from ...http.routing import Call
from ...messages import ApiError, Response, reply
from ...world import World
from ..model import TIME_LAYOUT, Secret
from .protocol import Fields, api, bad_request, body, find_cluster, flag

BASE = "/ingress/v2/secret"
NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")
CERTIFICATE_LIFETIME = 90 * 86400


def _key(fields: Fields) -> tuple[str, str]:
    return fields.get("namespace", "") or "ibm-cert-store", fields.text("name")


def _find_secret(call: Call) -> Secret:
    fields = body(call) if call.route.write else Fields(call.query)
    secret = find_cluster(call).secrets.get(_key(fields))
    if secret is None or secret.status == "deleted" or not call.world.visible(secret):
        raise ApiError(404, "E0024", "The Ingress secret could not be found.", type="ALBSecret")
    return secret


def _view(secret: Secret) -> dict[str, Any]:
    return {
        "cluster": secret.parent,
        "name": secret.name,
        "namespace": secret.namespace,
        "crn": secret.crn,
        "domain": f"{secret.name}.example.com" if secret.expires else "",
        "expiresOn": secret.expires,
        "status": secret.status,
        "type": secret.secret_type,
        "userManaged": True,
        "persistence": secret.persistence,
        "secretType": "",
        "lastUpdatedTimestamp": secret.updated,
        "fields": None,
    }


def _fetch(world: World, secret: Secret, verb: str, crn: str) -> None:
    """Until the certificate arrives, a secret being updated reads exactly as it did before."""

    def done() -> None:
        secret.status = f"{verb}_failed" if fails else f"{verb}d"
        world.set_usable(secret, not fails)
        if not fails:
            secret.crn, secret.updated = crn, world.timestamp(TIME_LAYOUT)
            secret.expires = world.timestamp(TIME_LAYOUT, ahead=CERTIFICATE_LIFETIME)

    fails = world.faults.take("secret_fails", secret.name)
    secret.then(world, f"iks.secret_{verb}", done)


@api.route("POST", BASE + "/createSecret", "create_secret")
def create_secret(call: Call) -> Response:
    world, cluster, fields = call.world, find_cluster(call), body(call)
    namespace, name = key = _key(fields)
    secret_type = fields.get("type", "") or "TLS"
    if not NAME.fullmatch(name):
        raise bad_request("A name has up to 63 lower-case letters, digits, - or .")
    if key in cluster.secrets and cluster.secrets[key].status != "deleted":
        raise ApiError(409, "", "A secret with this name already exists.", type="ALBSecret")
    secret = Secret(
        id=f"{cluster.id}/{name}/{namespace}",
        name=name,
        parent=cluster.id,
        account=cluster.account,
        namespace=namespace,
        crn=fields.text("crn") if secret_type == "TLS" else "",
        secret_type=secret_type,
        persistence=fields.get("persistence", False),
    )
    cluster.secrets[key] = world.add(secret)
    secret.hidden_until = max(secret.hidden_until, world.now + world.scaled("iks.secret_listed"))
    _fetch(world, secret, "create", secret.crn)
    call.effect("create", secret)
    return reply(201, _view(secret))


@api.route("GET", BASE + "/getSecret", "get_secret")
def get_secret(call: Call) -> Response:
    return reply(200, _view(_find_secret(call)))


@api.route("GET", BASE + "/getSecrets", "list_secrets")
def list_secrets(call: Call) -> Response:
    secrets = filter(call.world.visible, find_cluster(call).secrets.values())
    deleted_too = flag(call, "showDeleted")
    return reply(200, [_view(s) for s in secrets if deleted_too or s.status != "deleted"])


@api.route("POST", BASE + "/updateSecret", "update_secret")
def update_secret(call: Call) -> Response:
    secret = _find_secret(call)
    if secret.status == "deleting":
        raise ApiError(409, "", "The secret is being deleted.", type="ALBSecret")
    _fetch(call.world, secret, "update", body(call).get("crn", "") or secret.crn)
    call.effect("update", secret)
    return reply(201, _view(secret))


@api.route("POST", BASE + "/deleteSecret", "delete_secret")
def delete_secret(call: Call) -> Response:
    def gone() -> None:
        secret.status = "deleted"
        call.world.remove(secret)

    secret = _find_secret(call)
    if secret.status != "deleting":
        secret.status, secret.usable = "deleting", False
        secret.then(call.world, "iks.secret_delete", gone)
        call.effect("delete", secret)
    return Response(204)
