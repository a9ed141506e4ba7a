"""Every action. A module is imported when its action is first used, to keep start-up quick."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .action import Action

ACTIONS: dict[str, str] = {
    "resize-pool": "resize_pool:ResizePool",
    "replace-pool": "replace_pool:ReplacePool",
    "update-master": "update_master:UpdateMaster",
    "update-workers": "update_workers:UpdateWorkers",
    "upgrade-cluster": "upgrade_cluster:UpgradeCluster",
    "rotate-certificate": "rotate_certificate:RotateCertificate",
}


@cache
def action_named(name: str) -> "type[Action]":
    module, _, class_name = ACTIONS[name].partition(":")
    return getattr(import_module(f".{module}", "moorage.providers.ibm.actions"), class_name)
