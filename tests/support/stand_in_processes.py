"""A command and a worker that do nothing but use the private Redis."""

import os
import sys

from moorage.config.settings import Settings
from moorage.interfaces.processes.embedded import local_services

WORKER = ["/bin/sh", "-c", 'echo "worker for $MOORAGE_REDIS_URL"; exec sleep 600']


def is_active(_url):
    return os.path.exists(os.environ["RUN_IS_ACTIVE_FILE"])


def services(settings, worker=True, command=WORKER):
    return local_services(settings, worker=worker, is_active=is_active, worker_command=command)


def run_command():
    with services(Settings.from_env()) as started:
        try:
            print(started.url, flush=True)
            sys.stdin.read()
        except KeyboardInterrupt:
            from moorage.ledger.connection import connect

            print("Redis answers:", connect(started.url).ping(), flush=True)
