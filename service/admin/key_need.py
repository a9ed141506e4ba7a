"""Whether a set-up needs an IBM key, as far as its configuration and its ledger tell."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from ...config.settings import Settings
from ...errors import NO_KEY, ONLY_KEYLESS, InvalidInput
from ...ledger.ownership import Ownership
from ...ledger.store import Store
from ...ledger.target import NO_ACCOUNT
from ..configuration.loading import Configuration, load_configuration
from ..configuration.sections import StackParams
from ..runs.requests import stack_request
from ..schedules.requests import scheduled_request


def needs_key(settings: Settings, store: Store | None = None) -> bool | None:
    """None if nothing says either way, as before a first run."""
    try:
        configuration = load_configuration(settings.config_path)
    except InvalidInput:
        return None
    needs = {*_of_configuration(configuration, settings.region)}
    estates = Ownership.all_in(store, settings.cloud_id) if store else ()
    needs.update(owners.account != NO_ACCOUNT for owners in estates if owners.stacks())
    return any(needs) if needs else None


def cannot_sign_in(problem: str, is_key_needed: Callable[[], bool | None]) -> bool:
    """Of a worker. To have no key is a fault only where the set-up needs one."""
    return problem not in ("", ONLY_KEYLESS) and (NO_KEY not in problem or bool(is_key_needed()))


def _of_configuration(configuration: Configuration, region: str) -> Iterator[bool]:
    yield from (True for _ in configuration.accounts)
    yield from (False for _ in configuration.connections)
    # A stack's file need only be where it is used, and may need a request's variables.
    for name in configuration.stacks:
        with suppress(InvalidInput):
            stack = configuration.load_stack(StackParams(stack=name))
            yield stack_request("apply", stack, region).needs_account
    for schedule in configuration.schedules:
        with suppress(InvalidInput):
            yield scheduled_request(schedule, configuration, region).needs_account
