"""The environment for a program that a worker runs, which must not learn Moorage's secrets."""

import os

_OWN_PREFIXES = ("MOORAGE_", "IC_", "IBMCLOUD_", "BM_", "BLUEMIX_", "FLOWER_", "CELERY_")
_named: set[str] = set()


def note_secret_variables(*names: str) -> None:
    """Those that the service's file names, for keys, tokens and signing secrets."""
    _named.update(names)


def environment_without_secrets() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _named and not name.startswith(_OWN_PREFIXES)
    }
