"""The same calls with nothing durable: the most that one Python process can do."""

import time
from concurrent.futures import ThreadPoolExecutor

import calls


def run_all(names):
    with ThreadPoolExecutor(calls.THREADS) as pool:
        waiting = list(pool.map(calls.create, names))
        while True:
            began = time.monotonic()
            ready = list(pool.map(calls.poll, waiting))
            waiting = [name for name, done in zip(waiting, ready, strict=True) if not done]
            if not waiting:
                break
            time.sleep(max(began + calls.POLL_SECONDS - time.monotonic(), 0))
        list(pool.map(calls.verify, names))


calls.measure(run_all)
