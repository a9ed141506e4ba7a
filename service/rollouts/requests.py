"""A request for a rollout, and the accounts that its stages are for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...errors import InvalidInput, Unavailable
from ...stacks.rollouts.model import Rollout
from ...transport.calls import CallFailed
from ...workflows.model.request import Request

if TYPE_CHECKING:
    from ..runs.targeting import Targeting, Within


def check_options(action: str, rollout: Rollout, prune: bool, replace: Sequence[str]) -> None:
    """Of a command that takes a stack or a rollout."""
    if action != "apply":
        raise InvalidInput(
            f"{rollout.name} is a rollout, which owns nothing to destroy. `moorage cancel` ends "
            "one, and `moorage stacks` lists the stacks that it has applied."
        )
    if replace or (prune and not rollout.stack):
        flag = "--replace" if replace else "--prune"
        raise InvalidInput(f"{flag} is for a stack, and {rollout.name} is a rollout. Leave it out.")


def with_accounts(
    targeting: "Targeting", request: Request, account: str | None, within: "Within" = None
) -> Request:
    """Each stage with the ids of its accounts. One that names none is for `account`."""
    if not (rollout := request.rollout):
        return request
    named = {
        name: targeting.account_id(name, within) for each in rollout.stages for name in each.account
    }
    unsaid = next((each.name for each in rollout.stages if not each.account), None)
    default = _default(targeting, account, within, unsaid) if unsaid or account else ""
    if account and (other := next((n for n, found in named.items() if found != default), None)):
        raise InvalidInput(
            f"Account {account} is named, but a stage of rollout {rollout.name} is for account "
            f"{other}. Correct one of the two."
        )
    stages = [
        each.model_copy(update={"account": tuple(sorted({named[n] for n in each.account}))})
        if each.account
        else each.model_copy(update={"account": (default,)})
        for each in rollout.stages
    ]
    ids = sorted({each for stage in stages for each in stage.account})
    names = {each: targeting.account_name(each) for each in ids}
    resolved = rollout.model_copy(update={"stages": stages, "account_names": names})
    return request.model_copy(update={"rollout": resolved})


def _default(
    targeting: "Targeting", account: str | None, within: "Within", stage: str | None
) -> str:
    try:
        found = targeting.target(account, within=within).account
    except CallFailed as failure:
        error = InvalidInput if failure.permanent else Unavailable
        raise error(f"While signing in: {failure}") from None
    except InvalidInput:
        if account is not None:
            raise
        found = ""
    if not found:
        raise InvalidInput(
            f"Stage {stage} does not say which account is meant. Give it `account: NAME`, or "
            "several as `account: [dev, prod]`."
        )
    return found
