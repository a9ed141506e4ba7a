"""Which cloud a run is for. Only a worker with the same target takes it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    cloud: str  # a digest of the endpoints
    read_only: bool
    account: str = ""  # empty until someone with the key has signed in

    @property
    def lane(self) -> str:
        """The target as text. A worker takes due work only from the lanes that it serves."""
        return f"{self.cloud}/{'read-only' if self.read_only else 'read-write'}/{self.account}"

    @property
    def account_key(self) -> str:
        """What ownership and locks are kept under. A read-only run sees the same owners."""
        return f"{self.cloud}/{self.account}"

    @classmethod
    def of_lane(cls, lane: str) -> "Target":
        cloud, mode, account = lane.split("/", 2)
        return cls(cloud, mode == "read-only", account)

    def script_arguments(self) -> dict[str, str]:
        return {"lane": self.lane, "estate": self.account_key, "account": self.account}
