"""What lets a call in: an IAM token, or a cluster's kubeconfig."""

from dataclasses import dataclass

import httpx


@dataclass(eq=False, repr=False)
class Access:
    transport: httpx.BaseTransport
    token: str  # empty when a client certificate does the work
    issued: float  # these are times on the client's clock
    renew_at: float
    expires_at: float
    server: str = ""  # a cluster's API server
    renewable: bool = True
    used: bool = False
    rejected: bool = False  # it has met a 401

    def current(self, now: float) -> bool:
        return not self.rejected and now < self.renew_at
