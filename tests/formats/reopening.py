"""Opens a kept ledger beside its cloud, and sees its runs to their end."""

from formats import internals, raw_redis
from formats.stage import Stage


class Reopened(Stage):
    def __init__(self, server, folder, kept, through_backup=False):
        super().__init__(server, folder)
        self.cloud.replay(kept["tape"])
        self.world.clock.time = kept["at"]
        lost = {*kept["ids"]} - {*self.cloud.ids()}
        assert not lost, f"the simulator no longer makes these objects from the tape: {lost}"
        self.runs = kept["runs"]
        if through_backup:
            (folder / "ledger.backup").write_text(kept["backup"])
            internals.restore(self.world, folder / "ledger.backup")
            self.runs = [run | {"needs": "resume"} for run in self.runs]
        else:
            raw_redis.load(self.redis, kept["redis"])
        if kept["rules"]:
            self.require_approval(kept["rules"])

    def observe(self):
        """The names are another test's matter."""

    def finish(self):
        """Gives each run only what it `needs`: nothing, resume, a verdict or an approval."""
        seen = {run["id"]: len(self.moorage.events(run["id"])) for run in self.runs}
        for run in self.runs:
            if run["needs"] == "resume":
                self.moorage.resume(run["id"])
            if run["needs"] == "a verdict":
                operation = self.moorage.run(run["id"]).operations[0].resource
                self.moorage.resume(run["id"], assume="not-done", operation=operation)
            if run["needs"] != "tidying up":
                assert self.ask(run["request"]).id == run["id"], "the same request did not join"
        for run in self.runs:
            self._finish(run["id"], run["needs"], seen[run["id"]])
        assert raw_redis.held(raw_redis.dump(self.redis)) == []

    def _finish(self, run_id, needs, seen):
        def stop():
            return self.world.finish(self.moorage.summary(run_id))

        def times(state):
            return [e.type for e in self.moorage.events(run_id)[seen:]].count(f"run.{state}")

        run, may_ask = stop(), int(needs == "approval")
        while may_ask and run.state == "awaiting_approval" and times(run.state) <= may_ask:
            self.approve(run_id)
            run = stop()
        expected = "cancelled" if needs == "tidying up" else "succeeded"
        assert run.state == expected, f"{run.state}: {run.error or run.detail}"
        assert times("awaiting_approval") <= may_ask
        assert times("paused") == 0
