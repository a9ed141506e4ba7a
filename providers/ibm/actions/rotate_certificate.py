"""`rotate-certificate`."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from ....errors import InvalidInput
from ....sdk.action import ActionPart, PlanContext, Timeout
from ....sdk.attributes import Difference
from ....sdk.kind import StepContext
from ....sdk.series import sent_again_on_resume
from ....sdk.steps import Step
from ..forms import CRN
from ..iks.reads.calls import text
from ..ingress.secret import DEFAULT_NAMESPACE, certificate_step, read_secret, secret_place
from . import terraform
from .base import ClusterAction

_RESOURCE_TYPES = "ibm_container_ingress_secret_tls or ibm_container_alb_cert"


class RotateCertificate(ClusterAction):
    """Give an Ingress secret another certificate, in place, and wait until it reads back."""

    name = "rotate-certificate"
    secret: str = Field(
        description="The secret's name.", min_length=1, max_length=63, examples=["shop-tls"]
    )
    crn: str = Field(
        description="The new certificate's CRN in Secrets Manager.",
        pattern=CRN,
        examples=["crn:v1:bluemix:public:secrets-manager:us-south:a/ACCOUNT:INSTANCE:secret:ID"],
        max_length=500,
    )
    namespace: str = Field(
        DEFAULT_NAMESPACE,
        description="The secret's namespace.",
        min_length=1,
        max_length=63,
        examples=["default"],
    )
    timeout: Timeout = None

    def queue(self) -> str:
        """A routine rotation must not supersede a failed roll."""
        return f"{self.cluster}/secret/{self.namespace}/{self.secret}"

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster = self.find_cluster(context)
        place = secret_place(cluster, self.namespace, self.secret)
        secret = read_secret(context.cloud, place)
        status, crn = text(secret, "status").lower(), text(secret, "crn")
        if secret is None or status == "deleting":
            raise InvalidInput(
                f"Cluster {cluster.name} has no Ingress secret {self.secret!r} in namespace "
                f"{self.namespace!r}. `ibmcloud ks ingress secret ls --cluster {cluster.id}` "
                "lists them; give another namespace with --namespace."
            )
        if crn == self.crn and status in ("created", "updated"):
            context.require_fresh(f"secret {self.secret}", [place.key])
            return []
        change = Difference(attribute="cert_crn", before=crn, after=self.crn)
        advice = terraform.new_value(f"secret {self.secret}", _RESOURCE_TYPES, "cert_crn", self.crn)
        return [
            ActionPart(
                resource=f"{cluster.name}/{self.namespace}/{self.secret}",
                summary=f"in place; the secret's status is '{status or 'pending'}'",
                place=place,
                differences=[] if crn == self.crn else [change],
                edits={"cert_crn": self.crn},
                next_steps=[] if context.owner([place.key]).stack else [advice],
                timeout=self.timeout,
            )
        ]

    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        yield sent_again_on_resume(
            certificate_step(context.cloud, context.place, self.crn), context.memo
        )
