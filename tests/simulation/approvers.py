"""The rules that workers are started with, and the people who approve what the rules hold back."""

from contextlib import suppress
from dataclasses import replace

from moorage.errors import Conflict, Forbidden
from moorage.workflows.model.approvals import ApprovalRule, Requirement, publish
from simulation.violation import Violation

EXPIRY_SECONDS = 900


class Approvers:
    def __init__(self, simulation, rules):
        self.simulation, self.rng = simulation, simulation.rng
        self.in_force = {}  # since when, by rule
        ground = simulation.home.ground
        self._rules = [replace(rule, cluster=rule.cluster.format(**ground)) for rule in rules]

    def bring_in_the_rules(self):
        for rule in self._rules:
            if rule.after:
                self.simulation.scheduler.spawn(self._start_a_worker_with, rule, after=rule.after)
            else:
                self._start_a_worker_with(rule)

    def rules_at(self, moment):
        return [rule for rule, since in self.in_force.items() if since <= moment]

    def a_workers_file(self):
        """It may lack some of the rules, or all."""
        if not self._rules or self.rng.random() < 0.5:
            return None
        return _file_with(rule for rule in self.in_force if self.rng.random() < 0.7)

    def _start_a_worker_with(self, rule):
        simulation = self.simulation
        cloud = simulation.home.settings.cloud_id
        publish(simulation.store, cloud, _file_with([rule]), "a worker", "add")
        self.in_force.setdefault(rule, simulation.scheduler.time)
        simulation.trace("in force:", rule)

    def notice(self, run):
        after = self.rng.choice((1, 60, 60, 1.2 * EXPIRY_SECONDS)) * self.rng.random()
        self.simulation.scheduler.spawn(self._consider, run, after=after)

    def _consider(self, run):
        simulation, rng = self.simulation, self.rng
        requester = simulation.requests[run].account.moorage
        if rng.random() < 0.1:
            with suppress(Conflict, Forbidden):
                requester.approve(run)
                raise Violation("not approved", f"{run} was approved by its own requester")
        shown = requester.run(run)
        if shown.state != "awaiting_approval":
            return
        if rng.random() < 0.05:
            simulation.users.steer("cancel", run)
            return
        # Whoever takes time over a plan sends its hash, as the Approve button does.
        if plan_hash := rng.choice((shown.plan_hash, None)):
            simulation.scheduler.sleep(rng.choice((1, 100)) * rng.random())
        with suppress(Conflict):
            requester.acting_as("approver", "python").approve(run, plan_hash)
            simulation.agreements.approved(run, shown)
            simulation.note("approvals", run, shown.plan_hash)
        simulation.fleet.watch_the_ledger()


def _file_with(rules):
    scoped = frozenset(Requirement(rule.risk, rule.account, rule.cluster) for rule in rules)
    return ApprovalRule(scoped=scoped, expires_seconds=EXPIRY_SECONDS)
