"""The states that the ledger stores. Each member equals its stored text, which the scripts use."""

from enum import StrEnum, auto


class RunState(StrEnum):
    PLANNING = auto()
    QUEUED = auto()  # behind another run, or waiting for its locks or its window
    AWAITING_APPROVAL = auto()
    RUNNING = auto()
    PAUSED = auto()
    FAILED = auto()  # it can still be resumed
    SUCCEEDED = auto()
    CANCELLED = auto()


# A run that has ended can never run again. One that has stopped goes on only if a person acts.
ENDED = (RunState.SUCCEEDED, RunState.CANCELLED)
STOPPED = (*ENDED, RunState.FAILED, RunState.PAUSED, RunState.AWAITING_APPROVAL)


class OperationState(StrEnum):
    PENDING = auto()  # an operation that it depends on has yet to succeed
    RUNNING = auto()
    PAUSED = auto()
    FAILED = auto()
    SUCCEEDED = auto()
    CANCELLED = auto()


class Phase(StrEnum):
    """The link of its chain that an operation runs next."""

    PLAN = auto()  # only for a run's planning
    SUBMIT = auto()  # the only phase in which a write is sent
    POLL = auto()
    VERIFY = auto()


class PauseReason(StrEnum):
    PERSON = auto()
    INTERRUPTED = auto()  # the command that was running it was stopped
    DEADLINE = auto()
    DOUBT = auto()  # a write left no trace, and a person must say whether it took effect
    CRASHES = auto()
    RESTORED = auto()
    CHANGED = auto()  # the plan was amended after it was confirmed
    UNHEALTHY = auto()  # a health check failed
    ROLLOUT = auto()  # it is a child of a rollout that was paused
    CHILD = auto()  # it is a rollout, and all that is left to do waits for a paused child


# A rollout that is paused for one of these goes on by itself when its child does.
FOLLOWS_CHILD = (PauseReason.DEADLINE, PauseReason.DOUBT, PauseReason.CHANGED, PauseReason.CHILD)
