"""What these tests need of Moorage that is neither public nor in `support/`.

The generator imports this too, with a release's code behind it.
"""

from importlib.util import find_spec

from moorage.stacks.model import Resource, Stack

if find_spec("moorage.sdk"):
    from moorage.sdk.registry import action_named
    from moorage.service.admin.backup import back_up as _back_up
    from moorage.service.admin.backup import restore as _restore
    from moorage.service.runs.starting import Caller
    from moorage.workflows.model.approvals import ApprovalRule
    from moorage.workflows.model.request import Request
else:  # where 5e9c324 has them: these paths never change
    from moorage.service.backup import back_up as _back_up
    from moorage.service.backup import restore as _restore
    from moorage.service.starting import Caller
    from moorage.workflows.actions.registry import action_named
    from moorage.workflows.plan import Request
    from moorage.workflows.planning import ApprovalRule

__all__ = ["Request", "Resource", "Stack", "action_named", "back_up", "require_approval", "restore"]


def require_approval(world, risks):
    world.approvals = ApprovalRule(frozenset(risks))
    world.restart()


def back_up(world, path):
    _back_up(world.store, path)


def restore(world, path):
    _restore(world.store, path, Caller("admin", "test"))
