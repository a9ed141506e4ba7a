"""The patterns that values must match, each with the same in words for its error."""

CRN = r"^crn:\S+$"
POOL_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"
SECRET_NAME = r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"

IN_WORDS = {
    CRN: "start with crn: and have no spaces",
    POOL_NAME: "start with a letter or a digit, and have only those, dots, hyphens and underscores",
    SECRET_NAME: "have only lower-case letters and digits, with dots or hyphens between them",
}
