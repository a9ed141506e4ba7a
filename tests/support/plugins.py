"""Plug-ins that a test defines: installed in this process, or written out for real ones."""

import sys
from contextlib import contextmanager
from textwrap import dedent
from types import SimpleNamespace
from unittest.mock import patch

from moorage.sdk import Action, Provider, registry


def forget_parts():
    for each in (registry.KINDS, registry.ACTIONS, registry.APIS):
        vars(each).pop("_sources", None)
    registry.forget_instances()


@contextmanager
def installed(*classes, package="a_plugin"):
    """These kinds and actions, as one provider's. A worker must restart to have them."""

    def named(actions):
        return {c.name: f":{c.__name__}" for c in classes if issubclass(c, Action) is actions}

    everything = [*registry.providers(), Provider(package, named(False), named(True))]
    sys.modules[package] = SimpleNamespace(**{each.__name__: each for each in classes})
    try:
        with patch.object(registry, "providers", lambda: everything):
            forget_parts()
            yield
    finally:
        sys.modules.pop(package, None)
        forget_parts()


def lay_out(folder, package, source=None, entry="PROVIDER"):
    """As an installer would. A process with `folder` on its PYTHONPATH finds the entry point."""
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[moorage.providers]\n{package} = {package}:{entry}\n")
    if source is not None:
        (folder / f"{package}.py").write_text(dedent(source))
    return {"PYTHONPATH": str(folder)}
