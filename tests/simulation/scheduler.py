"""Virtual time, and tasks that take turns in it. Only a sleep lets another task run."""

import heapq
import itertools
from concurrent.futures import Future

from greenlet import getcurrent, greenlet


class Scheduler:
    def __init__(self):
        self.time = 1_800_000_000.0
        self._hub = getcurrent()
        self._sleepers = []
        self._order = itertools.count()
        self._tasks = []

    def now(self):
        return self.time

    def spawn(self, function, *arguments, after=0.0):
        task = greenlet(lambda: function(*arguments), parent=self._hub)
        self._tasks.append(task)
        self._wake(task, after)

    def sleep(self, seconds):
        due = self.time + max(seconds, 0)
        if not self._sleepers or due < self._sleepers[0][0]:
            self.time = due
        else:
            self._wake(getcurrent(), max(seconds, 0))
            self._hub.switch()

    def run(self, task):
        """Run `task`, and all that it spawns, until it ends. Any task's error ends them all."""
        self.spawn(task)
        main = self._tasks[-1]
        try:
            while not main.dead:
                self.time, _, sleeper = heapq.heappop(self._sleepers)
                sleeper.switch()
        finally:
            for each in filter(None, self._tasks):
                each.throw()

    def _wake(self, task, after):
        heapq.heappush(self._sleepers, (self.time + after, next(self._order), task))


class Signal:
    def __init__(self, scheduler):
        self._scheduler = scheduler
        self._waiting = []

    def wait(self, timeout=None):
        ticket = [getcurrent()]
        self._waiting.append(ticket)
        if timeout is not None:
            self._scheduler.spawn(self._release, ticket, after=timeout)
        self._scheduler._hub.switch()

    def notify(self):
        waiting, self._waiting = self._waiting, []
        for ticket in waiting:
            self._release(ticket)

    def _release(self, ticket):
        if ticket:
            self._scheduler._wake(ticket.pop(), 0)


def cooperative_future(scheduler):
    """A task that joins another's read must let that task run, as a thread would."""

    class CooperativeFuture(Future):
        def result(self, timeout=None):
            if not self.done():
                finished = Signal(scheduler)
                self.add_done_callback(lambda _: finished.notify())
                finished.wait()
            return super().result()

    return CooperativeFuture
