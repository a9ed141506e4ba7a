"""Which cloud a run is for. Only a worker with the same target takes it."""

from dataclasses import dataclass, field

# Stands for the account of a stack that is in none, and names the lane of runs that need no key.
NO_ACCOUNT = "-"


@dataclass(frozen=True)
class Target:
    cloud: str  # a digest of the endpoints
    read_only: bool
    account: str = ""  # empty until someone with the key has signed in
    # Any worker of the cloud and mode can take the run, whichever account its stack is kept under.
    keyless: bool = field(default=False, compare=False)

    @property
    def lane(self) -> str:
        """The target as text. A worker takes due work only from the lanes that it serves."""
        account = NO_ACCOUNT if self.keyless else self.account
        return f"{self.cloud}/{'read-only' if self.read_only else 'read-write'}/{account}"

    @property
    def account_key(self) -> str:
        """What ownership and locks are kept under. A read-only run sees the same owners."""
        return f"{self.cloud}/{self.account}"

    @classmethod
    def of_lane(cls, lane: str) -> "Target":
        cloud, mode, account = lane.split("/", 2)
        return cls(cloud, mode == "read-only", account, account == NO_ACCOUNT)

    def without_key(self, account: str = NO_ACCOUNT) -> "Target":
        return Target(self.cloud, self.read_only, account, keyless=True)

    def script_arguments(self) -> dict[str, str]:
        return {"lane": self.lane, "estate": self.account_key, "account": self.account}
