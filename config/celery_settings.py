"""Celery's configuration. The ledger is the truth, so a message may be lost, late or doubled."""

from typing import Any

from .broker import TRANSPORT
from .redis_url import CONNECT_TIMEOUT_SECONDS, REPLY_TIMEOUT_SECONDS, broker_url, parse_address

# Every worker reads this queue, for requests from other Celery applications.
REQUESTS_QUEUE = "moorage"


def celery_settings(redis_url: str) -> dict[str, Any]:
    address = parse_address(redis_url)
    return {
        "broker_url": broker_url(redis_url),
        "broker_transport": TRANSPORT,
        "broker_use_ssl": address.tls,  # without these, Celery would accept any certificate
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,
        "broker_pool_limit": 64,
        "broker_transport_options": {
            "address": address,
            # Celery would hold a dead worker's messages for an hour; our timers resend in seconds.
            "ack_emulation": False,
            # The timeout of its blocking read, which a stopping worker waits out.
            "polling_interval": 0.1,
            "socket_connect_timeout": CONNECT_TIMEOUT_SECONDS,
            # Flower only listens, and would never notice that a server has vanished.
            "socket_keepalive": True,
            "socket_timeout": REPLY_TIMEOUT_SECONDS,
        },
        "task_default_queue": REQUESTS_QUEUE,
        "task_publish_retry": False,
        "task_ignore_result": True,
        "accept_content": ["json"],
        "worker_pool": "threads",
        # A worker publishes only as much as it has threads for, so it needs no window.
        "worker_prefetch_multiplier": 0,
        "worker_send_task_events": True,
        # Otherwise a click in Flower could revoke a step's id, and so hold up its run for hours.
        "worker_enable_remote_control": False,
        "worker_disable_rate_limits": True,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_hijack_root_logger": False,
        "worker_redirect_stdouts": False,
    }
