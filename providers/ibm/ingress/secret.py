"""TLS secrets that the service copies from Secrets Manager into a cluster."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict, TypeVar

from ....sdk.attributes import Change, Spec, attribute
from ....sdk.bodies import dig
from ....sdk.kind import Found, OneOf, Place, StepContext
from ....sdk.series import failures_of, sent_again_on_resume
from ....sdk.steps import Broken, Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ....transport.calls import Answer, Call
from ..forms import SECRET_NAME
from ..iks.kinds.base import InIksCluster
from ..iks.reads.calls import get, given, text, write
from ..iks.reads.clusters import Cluster, cluster_list, require_cluster

if TYPE_CHECKING:
    from ....transport.session import Cloud

DEFAULT_NAMESPACE = "ibm-cert-store"
_API = "/ingress/v2/secret"
_READY = ("created", "updated")
_TIMING: dict[str, Any] = {"typical_seconds": 120, "timeout_seconds": 30 * 60}
_ADVICE = (
    "Check the certificate's CRN, and that the Kubernetes Service is authorised "
    "to read from its Secrets Manager instance"
)


class CertificateSpec(Spec):
    secret_name: str = attribute(
        "The secret's name in the cluster.",
        Change.RECREATE,
        pattern=SECRET_NAME,
        max_length=63,
    )
    cert_crn: str = attribute(
        "The certificate's CRN in Secrets Manager.", Change.UPDATE, min_length=1
    )
    persistence: bool = attribute(
        "Whether the service restores the secret if it is deleted inside the cluster.",
        Change.RECREATE,
        False,
    )


class AlbCertSpec(CertificateSpec):
    cluster_id: str = attribute("The cluster's name or id.", Change.RECREATE, min_length=1)
    namespace: str = attribute(
        "The secret's namespace.", Change.RECREATE, DEFAULT_NAMESPACE, min_length=1
    )


class TlsSecretSpec(CertificateSpec):
    cluster: str = attribute("The cluster's name or id.", Change.RECREATE, min_length=1)
    secret_namespace: str = attribute("The secret's namespace.", Change.RECREATE, min_length=1)
    update_secret: int = attribute(
        "Change this number to fetch a certificate that was renewed under the same CRN.",
        Change.UPDATE,
        0,
    )


def secret_place(cluster: Cluster, namespace: str, name: str) -> Place:
    return cluster.place("secret", namespace, name, namespace=namespace, name=name)


def read_secret(cloud: "Cloud", place: Place) -> Any | None:
    """The secret, or None if it is absent from the cluster's list too."""
    identity = _identity(place)
    secret = cloud.get(get(f"{_API}/getSecret", **identity))
    if not text(secret, "name"):
        call = get(f"{_API}/getSecrets", cluster=identity["cluster"], showDeleted="false")
        listed = cluster_list(cloud, Cluster.from_facts(place.facts), call) or []
        named = {(text(entry, "namespace"), text(entry, "name")): entry for entry in listed}
        secret = named.get((identity["namespace"], identity["name"]))
    return None if _status(secret) == "deleted" else secret


def certificate_step(cloud: "Cloud", place: Place, crn: str, *, retry: bool = True) -> Step:
    """Give an existing secret this certificate, and wait until the CRN reads back.

    With `retry`, a secret that has failed with this very CRN is made to fetch it again.
    """
    name = place.facts["name"]

    def look(sent: Sent | None) -> Look:
        secret = read_secret(cloud, place)
        if secret is None:
            return Waiting(f"secret {name} to be readable")
        status, current = _status(secret), text(secret, "crn") == crn
        reading = [status, text(secret, "crn"), text(secret, "lastUpdatedTimestamp")]
        if "failed" in status:
            # The failure that the secret showed before our call is not that call's failure.
            if sent.note.get("before") != reading if sent else current and not retry:
                return Seen()
        elif current:
            return Seen()
        elif status not in _READY:
            return Waiting(f"secret {name} is {status or 'pending'}")
        return Send(_call("updateSecret", place, crn=crn), {"before": reading})

    def progress() -> Readiness:
        secret = read_secret(cloud, place)
        status = _status(secret)
        if "failed" in status:
            return Broken(f"secret {name} is {status}. {_ADVICE}")
        if status in _READY and text(secret, "crn") == crn:
            return Ready(f"secret {name} is {status}")
        return Waiting(f"secret {name} is {status or 'not readable yet'}")

    return Step(
        name=f"set the certificate of secret {name}",
        key=place.key,
        look=look,
        progress=progress,
        advise=_advise,
        **_TIMING,
    )


S = TypeVar("S", bound=CertificateSpec)


class SecretMemo(TypedDict, total=False):
    created: bool  # this operation sent the create


class _Secret(InIksCluster[S]):
    # Terraform has two kinds for one object. They name its namespace and its cluster differently.
    namespace_attribute: ClassVar[str]
    outputs: ClassVar = {
        "id": "`cluster id/name/namespace`.",
        "domain_name": "The certificate's domain.",
        "expires_on": "When the certificate expires.",
        "status": "`created` or `updated`.",
    }

    def locate(self, cloud: "Cloud", spec: S) -> Place:
        cluster = require_cluster(cloud, getattr(spec, self.cluster_attribute))
        return secret_place(cluster, getattr(spec, self.namespace_attribute), spec.secret_name)

    def read(self, context: StepContext[S]) -> Found | None:
        secret = read_secret(context.cloud, context.place)
        if secret is None:
            return None
        facts, status = context.place.facts, _status(secret)
        attributes = {
            self.cluster_attribute: OneOf(facts["cluster_id"], facts["cluster_name"]),
            self.namespace_attribute: facts["namespace"],
            "secret_name": facts["name"],
            "cert_crn": text(secret, "crn"),
            **given(persistence=dig(secret, "persistence")),
        }
        outputs = {
            "id": _id(context.place),
            "domain_name": text(secret, "domain"),
            "expires_on": text(secret, "expiresOn"),
            "status": status,
        }
        return Found(
            _id(context.place),
            attributes,
            outputs,
            deleting=status == "deleting",
            unfinished="" if status in _READY else f"the secret is {status or 'pending'}",
        )

    def apply(self, context: StepContext[S]) -> Iterator[Step]:
        spec, place = context.spec, context.place
        memo: SecretMemo = context.memo

        def look(sent: Sent | None) -> Look:
            secret = read_secret(context.cloud, place)
            if sent:
                memo["created"] = True
            if secret is None:
                fields = {"crn": spec.cert_crn, "persistence": spec.persistence, "type": "TLS"}
                return Send(_call("createSecret", place, **fields))
            if _status(secret) == "deleting":
                return Waiting(f"an earlier secret {spec.secret_name} to finish deleting")
            other = sent and text(secret, "crn") not in ("", spec.cert_crn)
            return Seen(_id(place), mismatch="it holds another certificate" if other else "")

        if context.action in ("create", "adopt"):
            yield Step(
                name=f"create secret {spec.secret_name}",
                look=look,
                effect=Effect.CREATE,
                id_from=lambda _: _id(place),
                advise=_advise,
                **_TIMING,
            )
        step = certificate_step(context.cloud, place, spec.cert_crn)
        if "created" in memo and not failures_of(step, context.memo):
            step = certificate_step(context.cloud, place, spec.cert_crn, retry=False)
        yield sent_again_on_resume(step, context.memo)

    def delete(self, context: StepContext[S]) -> Iterator[Step]:
        name = context.place.facts["name"]

        def look(sent: Sent | None) -> Look:
            secret = read_secret(context.cloud, context.place)
            status = _status(secret)
            if secret is None or status == "deleting":
                return Seen()
            if sent and "failed" in status and status != sent.note.get("status"):
                return Seen()
            return Send(_call("deleteSecret", context.place), {"status": status})

        def progress() -> Readiness:
            secret = read_secret(context.cloud, context.place)
            if secret is None:
                return Ready("deleted")
            if "failed" in (status := _status(secret)):
                return Broken(f"secret {name} is {status}. Check the cluster's Ingress status")
            return Waiting(f"secret {name} is {status}")

        step = Step(
            name=f"delete secret {name}",
            look=look,
            progress=progress,
            effect=Effect.DELETE,
            **_TIMING,
        )
        yield sent_again_on_resume(step, context.memo)


class AlbCert(_Secret[AlbCertSpec]):
    """A certificate for a cluster's ALBs. A new `cert_crn` is set in place and read back."""

    name = "ibm_container_alb_cert"
    spec = AlbCertSpec
    cluster_attribute = "cluster_id"
    namespace_attribute = "namespace"


class TlsSecret(_Secret[TlsSecretSpec]):
    """A TLS secret for Ingress. A new `cert_crn` is set in place and read back."""

    name = "ibm_container_ingress_secret_tls"
    spec = TlsSecretSpec
    namespace_attribute = "secret_namespace"

    def apply(self, context: StepContext[TlsSecretSpec]) -> Iterator[Step]:
        yield from super().apply(context)
        # A new secret or CRN is fetched anyway.
        if context.action == "update" and context.changes & {"update_secret", "cert_crn"} == {
            "update_secret"
        }:
            yield sent_again_on_resume(
                _fetch_again(context.cloud, context.place, context.spec.cert_crn), context.memo
            )


def _fetch_again(cloud: "Cloud", place: Place, crn: str) -> Step:
    def look(sent: Sent | None) -> Look:
        if (secret := read_secret(cloud, place)) is None:
            return Waiting(f"secret {place.facts['name']} to be readable")
        reading = [_status(secret), text(secret, "lastUpdatedTimestamp")]
        # An unchanged certificate may leave no trace, and then the 2xx is all the evidence.
        if sent and (sent.accepted or sent.note.get("before") != reading):
            return Seen()
        return Send(_call("updateSecret", place, crn=crn), {"before": reading})

    name = f"fetch the certificate of secret {place.facts['name']} again"
    step = certificate_step(cloud, place, crn)
    return replace(step, name=name, id=name, look=look, quiet_seconds=30)


def _identity(place: Place) -> Mapping[str, str]:
    facts = place.facts
    return {"cluster": facts["cluster_id"], "name": facts["name"], "namespace": facts["namespace"]}


def _id(place: Place) -> str:
    return "/".join(_identity(place).values())


def _call(action: str, place: Place, **fields: Any) -> Call:
    return write("POST", f"{_API}/{action}", {**_identity(place), **fields})


def _status(secret: Any) -> str:
    return text(secret, "status").lower()


def _advise(answer: Answer) -> str:
    return "" if answer.status in (401, 403, 409) else f"{_ADVICE}."
