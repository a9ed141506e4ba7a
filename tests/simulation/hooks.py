"""A plug-in's step in plain Python, which runs as a hook before and after each drain."""

import random
from collections import Counter
from contextlib import nullcontext

from greenlet import getcurrent

from moorage.sdk import Action, NotTaken, python_step
from moorage.sdk.registry import ACTIONS
from moorage.workflows.model.hooks import Hook
from simulation.violation import Violation

SHARE_OF_SEEDS = 0.5
MOMENTS = ("before_drain", "after_drain")


class Hooks:
    """The service that they write to, which takes the same note any number of times."""

    def __init__(self, simulation):
        self.simulation, self.rng = simulation, random.Random(f"hooks {simulation.seed}")
        self.notes = Counter()  # by operation, node and moment
        self._ids = set()
        self.listed = [
            Hook(moment=moment, action="take-note", params={"moment": moment, "node": "${node.id}"})
            for moment in (MOMENTS if self.rng.random() < SHARE_OF_SEEDS else ())
        ]

    def installed(self):
        if not self.listed:
            return nullcontext()
        find, send = self._ids.__contains__, self._send

        class TakeNote(Action):
            name = "take-note"
            moment: str
            node: str

            def subject(self):
                return self.node

            def steps(self, context):
                id = context.operation_id
                yield python_step(
                    "note", find=lambda: find(id), send=lambda: send(id, self), repeatable=True
                )

        return ACTIONS.trying(TakeNote)

    def _send(self, id, note):
        simulation, task = self.simulation, getcurrent()
        [worker] = (each for each in simulation.fleet.workers if task in each.visits)
        origin, _ = worker.visits[task]
        write, checks = (origin, "send", f"note {id}", b""), simulation.checks_of(origin)
        checks.sending(write)  # which refuses a second one, and one from a run that has stopped
        fate = self.rng.choices(("answered", "busy", "lost", "unanswered"), (7, 1, 1, 1))[0]
        simulation.note(f"hooks {fate}", origin, note.moment, note.node)
        if fate == "busy":
            raise NotTaken
        if fate != "lost":
            checks.effective[write] = note
            self._ids.add(id)
            self.notes[origin, note.node, note.moment] += 1
        worker.interleave()
        if fate != "answered":
            raise TimeoutError

    def effect(self, origin, verb, thing):
        if not self.listed:
            return
        if verb == "evict" and not any(each == origin for each, _, _ in self.notes):
            raise Violation("hook skipped", f"{origin} evicts a pod before any hook has run")
        before, after = (self.notes[origin, thing.id, moment] for moment in MOMENTS)
        if thing.type == "worker" and before != after:
            raise Violation("hook skipped", f"{origin}: {verb} {thing.id} between its hooks")
