"""Reads a schedule's cron expression."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from ..stacks.suggestions import quoted

_CRON_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def checked_cron(text: str) -> str:
    text = _CRON_WORDS.get(text.lower(), text)
    try:
        next(CronSim(text, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f"{quoted(text)} is not a cron expression ({str(error).lower() or 'it never fires'}). "
            'Give minute, hour, day, month and weekday, as in "0 20 * * mon-fri"'
        ) from None
    return text
