"""DBOS: a queue of workflows, each with one step that is retried. A new start recovers them."""

import importlib
import os
import sys

from dbos import DBOS, SetWorkflowID

DBOS(config={"name": "silences", "system_database_url": os.environ["STORE_URL"]})
step = importlib.import_module(os.environ["STEP"])
silence = DBOS.step(retries_allowed=True, max_attempts=10)(step.silence)


@DBOS.workflow()
def silence_one(cluster):
    return silence(cluster)


@DBOS.workflow()
def silence_all(clusters):
    handles = [DBOS.enqueue_workflow("silences", silence_one, each) for each in clusters]
    return [handle.get_result() for handle in handles]


DBOS.launch()
DBOS.register_queue("silences", worker_concurrency=32)
with SetWorkflowID("silences"):
    DBOS.start_workflow(silence_all, sys.argv[1:]).get_result()
DBOS.destroy()
