"""The errors that people see. Each message names the cause and the next step."""


class MoorageError(Exception):
    """Something went wrong that the message explains; no traceback is needed."""


class InvalidInput(MoorageError):
    """A file, flag, setting or request is wrong, or a plan is refused. Nothing was written."""


class NotFound(InvalidInput):
    """The named run, stack or resource does not exist."""


class Conflict(InvalidInput):
    """The request is well formed, but the state of a run does not allow it."""


class Forbidden(InvalidInput):
    """The caller may not do this."""


class Unavailable(MoorageError):
    """Redis, or a program that Moorage needs, cannot be reached or refuses to work."""


# A worker gives one of these as the reason why it has not signed in, when it has no key to try.
NO_KEY = "there is no IBM Cloud API key"
ONLY_KEYLESS = "It serves only what needs no key."
