"""Which cloud a run is for. Only a worker with the same target takes it."""

from dataclasses import dataclass, field

# Stands for the account of a stack that is in none, and names the lane of runs that need no key.
NO_ACCOUNT = "-"
_GUARD_MODE = "guard:"


@dataclass(frozen=True)
class Target:
    cloud: str  # a digest of the endpoints
    read_only: bool
    account: str = ""  # empty until someone with the key has signed in
    # Any worker of the cloud and mode can take the run, whichever account its stack is kept under.
    keyless: bool = field(default=False, compare=False)
    guard: str = ""  # the one `moorage guard` that can take the run, as only it has the token

    @property
    def lane(self) -> str:
        """The target as text. A worker takes due work only from the lanes that it serves."""
        account = NO_ACCOUNT if self.keyless else self.account
        mode = "read-only" if self.read_only else "read-write"
        return f"{self.cloud}/{_GUARD_MODE + self.guard if self.guard else mode}/{account}"

    @property
    def account_key(self) -> str:
        """What ownership and locks are kept under. A read-only run sees the same owners."""
        return f"{self.cloud}/{self.account}"

    @classmethod
    def of_lane(cls, lane: str) -> "Target":
        cloud, mode, account = lane.split("/", 2)
        guard = mode.partition(_GUARD_MODE)[2]
        return cls(cloud, mode == "read-only", account, account == NO_ACCOUNT, guard)

    def without_key(self, account: str = NO_ACCOUNT) -> "Target":
        return Target(self.cloud, self.read_only, account, keyless=True)

    def script_arguments(self) -> dict[str, str]:
        return {"lane": self.lane, "estate": self.account_key, "account": self.account}
