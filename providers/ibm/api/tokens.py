"""Whom an IAM token names. That means nothing until the cloud has accepted the token."""

import base64
import json

from ....sdk.bodies import dig


def claimed_by(token: str) -> tuple[str, str]:
    """Its account and its identity. Either is empty if the token does not say."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    except (ValueError, LookupError, RecursionError):
        return "", ""
    account, identity = (
        value if isinstance(value, str) and value.isprintable() else ""
        for value in (dig(claims, "account.bss"), dig(claims, "iam_id"))
    )
    return account, identity
