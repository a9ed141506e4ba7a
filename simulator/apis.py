"""The services that the simulator offers. A new one takes one line here."""

from . import iam

APIS = (iam.api,)
