"""DBOS on Postgres: a workflow of durable steps and durable sleeps."""

import os

import calls
from dbos import DBOS

DBOS(
    config={
        "name": "benchmark",
        "system_database_url": os.environ["STORE_URL"],
        "log_level": "ERROR",
    }
)
create, poll, verify = (DBOS.step()(call) for call in (calls.create, calls.poll, calls.verify))


@DBOS.workflow()
def operation(name):
    create(name)
    while not poll(name):
        DBOS.sleep(calls.POLL_SECONDS)
    return verify(name)


def run_all(names):
    for handle in [DBOS.start_workflow(operation, name) for name in names]:
        handle.get_result()


DBOS.launch()
calls.measure(run_all)
