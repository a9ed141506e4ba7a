"""IBM Cloud's services, each as an Api. The addresses are those of IBM's Terraform provider."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from ....config.endpoints import checked_region
from ....sdk.api import Ability, Advice, Api, Call, ErrorFields, SignIn
from .bodies import error_fields, iks_object
from .roles import give, role_for

if TYPE_CHECKING:
    from ....config.settings import Settings
    from ....transport.session import Cloud

ADVICE = Advice(
    unreachable="Check the network, the endpoint settings and IBM Cloud's status page.",
    unauthorized="Check IBMCLOUD_API_KEY where the worker runs.",
    forbidden="Give the API key's identity the access that this call needs.",
)
_US_REGIONS = frozenset({"us-south", "us-east"})
_PRIVATE_IKS_REGIONS = _US_REGIONS | {"eu-gb", "eu-de", "jp-tok", "au-syd", "jp-osa", "ca-tor"}


class _IbmApi(Api):
    advice = ADVICE
    busy_codes = frozenset({"load_balancer_update_conflict", "load_balancer_delete_conflict"})

    def address(self, settings: "Settings", region: str) -> str:
        url = settings.override(self.name, region)
        url = url or self._at_ibm(settings.visibility, checked_region(region))
        return settings.within_one_cloud(self.name, url)

    def _at_ibm(self, visibility: str, region: str) -> str:
        raise NotImplementedError

    def sign_in(self) -> type[SignIn]:
        from .iam import IamSignIn  # not before it is needed: httpx is slow to import

        return IamSignIn

    def rate_limit(self, settings: "Settings") -> tuple[int, float]:
        return settings.rate_limit, 10.0

    def error_fields(self, body: Any) -> ErrorFields:
        return error_fields(body)


class _Iam(_IbmApi):
    name = "iam"
    names_account = True
    advice = ADVICE._replace(forbidden=ADVICE.unauthorized, refused=ADVICE.unauthorized)

    def _at_ibm(self, visibility: str, region: str) -> str:
        if visibility == "public":
            return "https://iam.cloud.ibm.com"
        return f"https://private.{f'{region}.' if region in _US_REGIONS else ''}iam.cloud.ibm.com"

    def grants_access(self, call: Call) -> bool:
        return True


class _Iks(_IbmApi):
    name = "iks"
    shapes = f"{__package__}.shapes_iks"
    name_taken_codes = {"E0007": "a cluster", "E0d39": "a pool", "Ede7d": "a zone of the pool"}
    decoder = json.JSONDecoder(object_hook=iks_object)

    def _at_ibm(self, visibility: str, region: str) -> str:
        if visibility == "private" or (visibility != "public" and region in _PRIVATE_IKS_REGIONS):
            return f"https://private.{region}.containers.cloud.ibm.com/global"
        return "https://containers.cloud.ibm.com/global"

    def content_type(self, call: Call) -> str | None:
        return None if call.method == "GET" else "application/json"  # even without a body

    def advice_on(self, call: Call) -> Advice:
        return ADVICE._replace(forbidden=give(role_for(call)))

    def abilities(self, cloud: "Cloud") -> Iterable[Ability]:
        from ..abilities import in_clusters

        return in_clusters(cloud)

    def private_keys(self, call: Call) -> str:
        return "^url$" if "/webhooks" in call.path else ""

    def grants_access(self, call: Call) -> bool:
        return call.path.endswith("Kubeconfig")


class _IksGraphQl(_Iks):
    """The same service, under the same rate limit, but at its host's root."""

    def address(self, settings: "Settings", region: str) -> str:
        return super().address(settings, region).removesuffix("/global")


class _Vpc(_IbmApi):
    name = "vpc"
    shapes = f"{__package__}.shapes_vpc"
    default_query = {"version": "2026-10-06", "generation": "2"}
    patch_type = "application/merge-patch+json"
    name_taken_codes = {
        "validation_unique_failed": "an object",
        "load_balancer_duplicate_name": "a load balancer",
        "pool_duplicate_name": "a pool",
    }

    def _at_ibm(self, visibility: str, region: str) -> str:
        private = "" if visibility == "public" else "private."
        return f"https://{region}.{private}iaas.cloud.ibm.com/v1"

    def abilities(self, cloud: "Cloud") -> Iterable[Ability]:
        from ..abilities import in_vpcs

        return in_vpcs(cloud)

    def next_page(self, page: Mapping[str, Any]) -> Mapping[str, str] | None:
        if not page.get("next"):
            return None
        try:  # only `start` is taken from the link, which knows nothing of endpoint overrides
            return {"start": parse_qs(urlsplit(page["next"]["href"]).query)["start"][0]}
        except (LookupError, TypeError, ValueError, AttributeError):
            return {}


class _Tagging(_IbmApi):
    name = "tagging"
    shapes = f"{__package__}.shapes_account"

    def rate_limit(self, settings: "Settings") -> tuple[int, float]:
        """90 a minute by default. IBM gives no figure, and a user has met a limit of 100."""
        return math.ceil(settings.rate_limit * 0.6), 60.0

    def _at_ibm(self, visibility: str, region: str) -> str:
        nearest = region if region in _US_REGIONS else "us-south"
        private = "" if visibility == "public" else f"private.{nearest}."
        return f"https://tags.{private}global-search-tagging.cloud.ibm.com"


class _ResourceManager(_IbmApi):
    name = "resource_manager"
    shapes = f"{__package__}.shapes_account"

    def abilities(self, cloud: "Cloud") -> Iterable[Ability]:
        from ..abilities import in_resource_groups

        return in_resource_groups(cloud)

    def _at_ibm(self, visibility: str, region: str) -> str:
        if visibility != "public" and region in _US_REGIONS:
            return f"https://private.{region}.resource-controller.cloud.ibm.com"
        private = "private.us-south." if visibility == "private" else ""
        return f"https://{private}resource-controller.cloud.ibm.com"


IAM, IKS, VPC, TAGGING, RESOURCE_MANAGER = _Iam(), _Iks(), _Vpc(), _Tagging(), _ResourceManager()
IKS_GRAPHQL = _IksGraphQl()
IBM_APIS = (IAM, IKS, IKS_GRAPHQL, VPC, TAGGING, RESOURCE_MANAGER)
IKS.probe = Call(IKS, "GET", "/v1/versions")
VPC.probe = Call(VPC, "GET", "/vpcs", {"limit": "1"})
