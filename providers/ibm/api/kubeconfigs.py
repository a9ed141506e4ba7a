"""Signs in to a cluster's API server with the admin kubeconfig that IKS gives out."""

import math
from dataclasses import replace

from ....config.endpoints import is_ibm
from ....credentials import remember_issued
from ....transport.calls import Answer, Call, CallFailed, Outcome
from ....transport.sending import Sender
from ....transport.sign_in import Authorization, SignIn
from ....transport.single_flight import SingleFlight
from ...kubernetes.api.kubeconfig import Kubeconfig, NoServer, Unusable
from .endpoint_choice import fetch_kubeconfig

KEPT_SECONDS = 900.0  # a cluster's address and certificate authority can change


class ClusterSignIn(SignIn):
    def __init__(self, sender: Sender) -> None:
        super().__init__(sender)
        self._kept = SingleFlight[Authorization](sender.clock, capacity=256)

    def authorize(self, call: Call, region: str) -> Authorization:
        if not call.cluster_id:
            raise ValueError(f"{call} names no cluster")
        cluster_id = call.cluster_id
        # A plan asks for the version to learn whether the key may still fetch the kubeconfig.
        since = self.sender.clock() if call.path == "/version" else -math.inf
        return self._kept.get(
            (region, cluster_id),
            since,
            lambda: self._authorization_in(fetch_kubeconfig(self.sender, cluster_id, region)),
            lambda kept: kept.current(self.sender.clock()),
        )

    def _authorization_in(self, answer: Answer) -> Authorization:
        """Raises CallFailed, with nothing of the kubeconfig in it."""
        _require_success(answer)
        now, at_ibm = self.sender.clock(), self.sender.settings.cloud_id == "ibm"
        try:
            config = Kubeconfig(answer.body)
            if at_ibm and not config.server.startswith("https://"):
                raise Unusable("names an API server without TLS")
            if not at_ibm and is_ibm(config.server):
                raise Unusable("of a cloud that is not IBM's names a real cluster")
            transport = self.sender.given_transport or config.connections()
        except Unusable as why:
            # The master's address is empty until it is deployed, so that may pass.
            outcome = Outcome.NOT_TAKEN if isinstance(why, NoServer) else Outcome.REFUSED
            failure = replace(answer, outcome=outcome, body=None, message=f"the kubeconfig {why}")
            advice = "Check the cluster with `ibmcloud ks cluster config --admin`."
            raise CallFailed(failure, advice) from None
        remember_issued(config.token)
        until = now + KEPT_SECONDS
        return Authorization(transport, config.token, now, until, until, config.server)


def _require_success(answer: Answer) -> None:
    if answer.status in (404, 503):
        # In the message, since that is all that a waiting operation shows.
        message = (
            f"{answer.message.rstrip('.')} (without a kubeconfig the Kubernetes API cannot be "
            "called; `--no-drain` or `drain: false` moves workers without it)"
        )
        raise CallFailed(
            replace(answer, outcome=Outcome.NOT_TAKEN, message=message.strip()),
            "The cluster has no kubeconfig to give. That is usual for a minute or two after it "
            "is ready; if it lasts, check that the cluster exists.",
        )
    if answer.outcome is not Outcome.ACCEPTED:
        raise CallFailed(answer)
