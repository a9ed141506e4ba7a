"""Ingress application load balancers. The service makes them; a stack turns them on and off."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

from pydantic import model_validator

from ....errors import InvalidInput
from ....sdk.attributes import Change, Spec, attribute
from ....sdk.bodies import dig
from ....sdk.kind import Found, OneOf, ParentMissing, Place, StepContext
from ....sdk.steps import Broken, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ....transport.calls import Call, path
from ..iks.kinds.base import InIksCluster
from ..iks.reads.albs import list_albs
from ..iks.reads.calls import doubt, get, given, text, write
from ..iks.reads.clusters import Cluster, cluster_body, require_cluster

if TYPE_CHECKING:
    from ....transport.session import Cloud

# An ALB without health checks, as on a private-only cluster, has no status.
_WELL = ("", "healthy", "enabled")


class AlbSpec(Spec):
    alb_id: str | None = attribute(
        "The ALB's id. Or give `cluster`, `zone` and `type`.", Change.RECREATE, None, min_length=1
    )
    cluster: str | None = attribute("The cluster's name or id.", Change.RECREATE, None)
    zone: str | None = attribute(
        "The zone. Of several ALBs of one type there, the first is meant.", Change.RECREATE, None
    )
    type: Literal["public", "private"] | None = attribute(
        "`public` or `private`.", Change.RECREATE, None
    )
    enable: bool = attribute("Whether the ALB takes traffic.", Change.UPDATE, True)
    disable_deployment: bool = attribute(
        "Disable the ALB but keep its service and address, for an Ingress controller of your own.",
        Change.UPDATE,
        False,
    )
    resource_group_id: str | None = attribute("The cluster's resource group.", Change.LOCAL, None)

    @model_validator(mode="after")
    def _names_one_alb(self) -> Self:
        selectors = (self.cluster, self.zone, self.type)
        if any(selectors) if self.alb_id else not all(selectors):
            raise ValueError("give either alb_id, or all of cluster, zone and type")
        if self.disable_deployment and self.enable and "enable" in self.model_fields_set:
            raise ValueError("disable_deployment cannot go with enable: true; remove one")
        return self

    @property
    def enabled(self) -> bool:
        return self.enable and not self.disable_deployment


class ClassicAlbSpec(AlbSpec):
    user_ip: str | None = attribute(
        "The address of a private ALB, from a subnet of your own. Set when it is enabled.",
        Change.UPDATE,
        None,
    )


S = TypeVar("S", bound=AlbSpec)


class _Alb(InIksCluster[S]):
    preexists = True
    vpc: ClassVar[bool]
    outputs: ClassVar = {
        "id": "The ALB's id.",
        "alb_id": "The ALB's id.",
        "alb_type": "`public` or `private`.",
        "cluster": "The cluster's id.",
        "zone": "The ALB's zone.",
        "state": "`enabled` or `disabled`.",
        "status": "The ALB's health.",
        "user_ip": "Its address, on a classic cluster.",
        "load_balancer_hostname": "Its hostname, on a VPC cluster.",
    }

    def locate(self, cloud: "Cloud", spec: S) -> Place:
        if spec.alb_id:
            alb = self._by_id(cloud, spec.alb_id)
            if not (owner := text(alb, "clusterID", "cluster")):
                raise self.absence(spec.declared())
            zone, alb_type = text(alb, "zone"), text(alb, "albType").lower()
        else:
            owner, zone, alb_type = spec.cluster or "", spec.zone or "", spec.type or ""
        cluster = require_cluster(cloud, owner)
        self._refuse_unfit(cluster)
        # Both ways of naming an ALB give one key, even before the ALB exists.
        is_first = not spec.alb_id or spec.alb_id == _first(cloud, cluster, zone, alb_type)
        suffix = () if is_first else (spec.alb_id or "",)
        return cluster.place("alb", zone, alb_type, *suffix, zone=zone, type=alb_type)

    def cluster_named(self, cloud: "Cloud", known: Mapping[str, Any]) -> str:
        if not known.get("alb_id"):
            return super().cluster_named(cloud, known)
        alb = self._by_id(cloud, str(known["alb_id"]))
        if owner := text(alb, "clusterID", "cluster"):
            return owner
        raise self.absence(known)

    def absence(self, known: Mapping[str, Any]) -> ParentMissing:
        if not known.get("alb_id"):
            return super().absence(known)
        return ParentMissing(
            f"there is no ALB {known['alb_id']!r}. Check the id, "
            "or choose the ALB by cluster, zone and type"
        )

    def locks_in(
        self, cloud: "Cloud", cluster: Cluster, known: Mapping[str, Any]
    ) -> Mapping[str, str]:
        self._refuse_unfit(cluster)
        return cluster.locks()

    def read(self, context: StepContext[S]) -> Found | None:
        cluster = Cluster.from_facts(context.place.facts)
        if not (
            cluster_body(context.cloud, cluster.id, cluster.vpc) and (alb := self._live(context))
        ):
            return None
        alb_id = text(alb, "albID")
        shared = {"alb_id": alb_id, "zone": text(alb, "zone")}
        attributes = {
            **shared,
            "cluster": OneOf(cluster.id, cluster.name),
            "enable": _is_enabled(alb),
            **given(user_ip=text(alb, "albip")),
        }
        outputs = {
            **shared,
            "id": alb_id,
            "alb_type": text(alb, "albType"),
            "cluster": cluster.id,
            "state": text(alb, "state"),
            "status": text(alb, "status"),
            "user_ip": text(alb, "albip"),
            "load_balancer_hostname": text(alb, "loadBalancerHostname"),
        }
        # `enable` may be left to its default, which the planner does not compare.
        wrong = (
            _is_enabled(alb) != context.spec.enabled
            and "enable" not in context.spec.model_fields_set
        )
        return Found(alb_id, attributes, outputs, unfinished=_verb(context.spec) if wrong else "")

    def apply(self, context: StepContext[S]) -> Iterator[Step]:
        facts, wanted = context.place.facts, context.spec.enabled
        label = context.spec.alb_id or f"the {facts['type']} ALB in {facts['zone']}"
        gone = Broken(f"{label} no longer exists. Check that its zone is still in the cluster")

        def appeared() -> Readiness:
            return Ready() if self._live(context) else Waiting(f"{label} to appear")

        def switch(sent: Sent | None) -> Look:
            if not (alb := self._live(context)):
                return gone
            if _is_enabled(alb) == wanted:
                return Seen()
            if text(alb, "state").lower() in ("enabling", "disabling"):
                return Waiting(f"{label} is {text(alb, 'state')}")
            call = self._switch_call(text(alb, "albID"), context.spec)
            return Send(self._in_region(call, facts["cluster_region"]))

        def settled() -> Readiness:
            if not (alb := self._live(context)):
                return gone
            state, status = text(alb, "state").lower(), text(alb, "status").lower()
            goal = f"{_verb(context.spec)}d"
            there = _is_enabled(alb) == wanted and state in (goal, "")
            if there and (status in _WELL or not wanted):
                return Ready(goal)
            if there and status == "warning":
                return Ready(f"{goal}, with health `warning`: an ALB wants two workers in its zone")
            return Waiting(f"{label} is {state or 'changing'}, health {status or 'unknown'}")

        yield Step(
            name=f"find {label}",
            progress=appeared,
            typical_seconds=300,
            timeout_seconds=45 * 60,
        )
        yield Step(
            name=f"{_verb(context.spec)} {label}",
            look=switch,
            progress=settled,
            typical_seconds=120,
            timeout_seconds=60 * 60,
        )

    def delete(self, context: StepContext[S]) -> Iterator[Step]:
        # No call deletes an ALB, and disabling one would cut traffic that the stack never made.
        return iter(())

    def _live(self, context: StepContext[S]) -> Any | None:
        cloud, facts = context.cloud, context.place.facts
        cluster = Cluster.from_facts(facts)
        alb_id = context.spec.alb_id or _first(cloud, cluster, facts["zone"], facts["type"])
        if not alb_id:
            return None
        call = self._in_region(self._read_call(alb_id), cluster.region)
        if text(alb := cloud.get(call), "albID"):
            return alb
        if any(listed["id"] == alb_id for listed in list_albs(cloud, cluster)):
            raise doubt(cloud, call, "the ALB is listed but could not be read")
        return None

    def _refuse_unfit(self, cluster: Cluster) -> None:
        if cluster.openshift:
            raise InvalidInput(
                f"{cluster.name} is an OpenShift cluster, which has routers and no ALBs. "
                "Remove this resource"
            )
        if cluster.vpc != self.vpc:
            other = VpcAlb if cluster.vpc else ClassicAlb
            raise InvalidInput(f"the ALBs of cluster {cluster.name} need the kind {other.name}")

    def _by_id(self, cloud: "Cloud", alb_id: str) -> Any | None:
        """Before its cluster is known. It may be in another region than the run's."""
        call = self._read_call(alb_id)
        return cloud.get(self._in_region(call, cloud.region)) or cloud.get(call)

    def _in_region(self, call: Call, region: str) -> Call:
        """A classic ALB's calls name no cluster, and IBM's provider adds this header to them."""
        return call if self.vpc else replace(call, headers={"X-Region": region})

    def _read_call(self, alb_id: str) -> Call:
        if self.vpc:
            return get("/v2/alb/getAlb", albID=alb_id)
        return get(path("/v1/alb/albs/{}", alb_id))

    def _switch_call(self, alb_id: str, spec: S) -> Call:
        body: dict[str, Any] = {"albID": alb_id, "enable": spec.enabled}
        if self.vpc:
            keep = {"disableDeployment": True} if spec.disable_deployment else {}
            return write("POST", f"/v2/alb/vpc/{_verb(spec)}Alb", body | keep)
        if spec.enabled:
            address = given(albip=getattr(spec, "user_ip", None))
            return write("POST", "/v1/alb/albs", body | address | {"numOfInstances": "2"})
        query = {"disableDeployment": "true"} if spec.disable_deployment else {}
        return write("DELETE", path("/v1/alb/albs/{}", alb_id), **query)


class ClassicAlb(_Alb[ClassicAlbSpec]):
    """Enables or disables an ALB of a classic cluster. Destroying it leaves the ALB as it is."""

    name = "ibm_container_alb"
    spec = ClassicAlbSpec
    vpc = False

    def check(self, context: StepContext[ClassicAlbSpec], found: Found | None) -> None:
        wanted = context.spec.user_ip
        if context.action == "delete" or not found or wanted in (None, found.outputs["user_ip"]):
            return
        if found.attributes["enable"] or not context.spec.enabled:
            raise InvalidInput(
                "an ALB takes user_ip only while it is being enabled. Apply enable: false "
                "without the new user_ip, then enable: true with it"
            )


class VpcAlb(_Alb[AlbSpec]):
    """Enables or disables an ALB of a VPC cluster. Destroying it leaves the ALB as it is."""

    name = "ibm_container_vpc_alb"
    spec = AlbSpec
    vpc = True


def _first(cloud: "Cloud", cluster: Cluster, zone: str, alb_type: str) -> str | None:
    albs = list_albs(cloud, cluster)
    return next((a["id"] for a in albs if (a["zone"], a["alb_type"]) == (zone, alb_type)), None)


def _is_enabled(alb: Any) -> bool:
    return dig(alb, "enable") is True


def _verb(spec: AlbSpec) -> str:
    return "enable" if spec.enabled else "disable"
