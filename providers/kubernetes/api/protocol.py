"""The Kubernetes API, as an Api."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ....sdk.api import Advice, Api, Call, SignIn
from ...ibm.api.services import ADVICE


class _Kubernetes(Api):
    """Each cluster's address comes with its credentials, and both come from IKS."""

    name = "kubernetes"
    patch_type = "application/merge-patch+json"
    shapes = f"{__package__}.shapes"
    advice = ADVICE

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
