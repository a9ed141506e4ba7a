"""The Kubernetes API, as an Api."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ....sdk.api import Advice, Api, Call, SignIn
from ...ibm.api.services import ADVICE

# An apply is read as YAML, which rejects these characters or takes them for line breaks.
_NOT_PLAIN_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class _Kubernetes(Api):
    """Each cluster's address comes with its credentials, and both come from IKS."""

    name = "kubernetes"
    patch_type = "application/merge-patch+json"
    shapes = f"{__package__}.shapes"
    advice = ADVICE
    denial_seconds = 120.0  # a new cluster forbids everything until its roles have been copied in

    def encode(self, call: Call) -> bytes:
        """In UTF-8, since YAML rejects the pair of escapes in which JSON would spell an emoji."""
        text = json.dumps(call.body, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
        return _NOT_PLAIN_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()

    def sign_in(self) -> type[SignIn]:
        from ...ibm.api.kubeconfigs import ClusterSignIn

        return ClusterSignIn

    def private_keys(self, call: Call) -> str:
        # A drain lists everyone's pods, and some hold passwords in plain `env` variables.
        keys = "^stringData$|last-applied-configuration|^env$"
        return f"{keys}|^data$" if "/secrets" in call.path else keys

    def secrets_in(self, call: Call) -> Iterator[str]:
        """A Secret's values, as sent and decoded, since errors quote either."""
        if "/secrets" not in call.path or not isinstance(call.body, Mapping):
            return
        for name in ("data", "stringData"):
            values = call.body.get(name)
            for value in map(str, values.values()) if isinstance(values, Mapping) else ():
                yield value
                with suppress(ValueError):
                    yield base64.b64decode(value, validate=True).decode()


class _ByKubeconfig(_Kubernetes):
    """The same API, with the address and the credentials of a call's connection."""

    stale_seconds = 0.0  # an API server's own reads show every finished write
    advice = Advice(
        unreachable="Check the network, and the server in the connection's kubeconfig.",
        unauthorized="Renew the credentials in the connection's kubeconfig, where the worker runs.",
        forbidden="Give the kubeconfig's user a role in the cluster that allows this.",
        refused="Correct what the cluster objects to.",
    )

    def sign_in(self) -> type[SignIn]:
        from .sign_in import KubeconfigSignIn

        return KubeconfigSignIn


KUBERNETES = _Kubernetes()
KUBERNETES_BY_KUBECONFIG = _ByKubeconfig()
