"""The patterns that values must match, each with the same in words for its error."""

from ...sdk.declaring import described

CRN = described(r"^crn:\S+$", "start with crn: and have no spaces")
OPERATING_SYSTEM = described(r"^[A-Z][A-Z0-9_]*$", "have only capitals, digits and underscores")
POOL_NAME = described(
    r"^[A-Za-z0-9][A-Za-z0-9._-]*$",
    "start with a letter or a digit, and have only those, dots, hyphens and underscores",
)
SECRET_NAME = described(
    r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$",
    "have only lower-case letters and digits, with dots or hyphens between them",
)
