"""Lengths of time as people write them: 45s, 90m, 1h30m or 2d."""

import re

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd]) ?")
DURATION_FORM = "Write one above zero with its unit: 45s, 90m, 1h30m or 2d."


def duration_seconds(text: str) -> float:
    """0 if the text is not a duration."""
    lowered = text.strip().lower()
    amounts = [] if _AMOUNT.sub("", lowered) else _AMOUNT.findall(lowered)
    return sum(float(number) * _SECONDS[unit] for number, unit in amounts)
