"""Plain Celery: a chain whose poll retries with a countdown. A killed worker strands its waits."""

import os
import threading

import calls
from celery import Celery, chain

app = Celery(broker=os.environ["STORE_URL"])
app.conf.update(task_acks_late=True, task_ignore_result=True, worker_send_task_events=True)
# With a window, late acknowledgements from threads stall the consumer.
app.conf.worker_prefetch_multiplier = 0
finished = threading.Semaphore(0)
create = app.task(name="create")(calls.create)


@app.task(name="poll", bind=True, max_retries=None)
def poll(task, name):
    if not calls.poll(name):
        raise task.retry(countdown=calls.POLL_SECONDS)
    return name


@app.task(name="verify")
def verify(name):
    calls.verify(name)
    finished.release()


def run_all(names):
    for name in names:
        chain(create.s(name), poll.s(), verify.s()).apply_async()
    for _ in names:
        finished.acquire()


threading.Thread(target=calls.measure, args=(run_all,), daemon=True).start()
app.Worker(
    pool="threads",
    concurrency=calls.THREADS,
    without_mingle=True,
    quiet=True,
    redirect_stdouts=False,
).start()
