"""Every command: its name, its folder, and its line in the help.

The command `plan` is the typer function `plan` in `plan.py`, which is imported only when it is
used, to keep start-up quick. For sub-commands, it may be a `typer.Typer` or a `TyperGroup`.
"""

COMMANDS: dict[str, tuple[str, str]] = {
    "demo": ("servers", "See it work on a simulated cloud. Needs no account."),
    "guard": ("guarding", "Run Terraform, unchanged, with once-only writes."),
    "receipts": ("guarding", "List or close what a guard made and no state holds."),
    "validate": ("changes", "Check a stack or rollout file. Needs no account."),
    "plan": ("changes", "Show what an apply would do. Never writes."),
    "apply": ("changes", "Make the cloud match a stack file, or start a rollout."),
    "destroy": ("changes", "Delete what a stack owns."),
    "run": ("changes", "Run a one-off action, such as resize-pool."),
    "clusters": ("ledger", "List clusters, with their versions and health."),
    "runs": ("runs", "List runs, newest first."),
    "show": ("runs", "Show one run, with its history."),
    "watch": ("runs", "Follow a run until it stops."),
    "pause": ("runs", "Stop a run's new writes until it is resumed."),
    "resume": ("runs", "Continue a paused or failed run."),
    "cancel": ("runs", "End a run for good. Deletes nothing."),
    "skip": ("runs", "Leave one cluster out of a rollout."),
    "retry": ("runs", "Go on with one cluster of a rollout that failed."),
    "override": ("runs", "Lift a run's window for a while, on the record."),
    "approve": ("runs", "Approve the plan of someone else's run."),
    "approvals": ("ledger", "Show the approval rules in force, or loosen them."),
    "stacks": ("ledger", "Show what each stack owns, with its outputs."),
    "forget": ("ledger", "Give up ownership without deleting."),
    "schedules": ("runs", "Show each schedule's last and next run."),
    "backup": ("ledger", "Write the whole ledger to a file."),
    "restore": ("ledger", "Load a backup. Unfinished runs come back paused."),
    "repair": ("ledger", "Mend the damaged file of a command's own Redis."),
    "import": ("changes", "Print a stack from Terraform's JSON or a live cluster."),
    "terraform": ("changes", "Print Terraform's import blocks for what a stack owns."),
    "worker": ("servers", "Run one worker on a shared Redis."),
    "schema": ("changes", "Print a JSON Schema of stack files, for editors."),
    "up": ("servers", "Run Redis, a worker, the API and Flower on this machine."),
    "flower": ("servers", "Serve Flower, to watch runs in a browser."),
    "doctor": ("ledger", "Check Redis, the workers, the key and the configuration."),
    "plugins": ("ledger", "List the plug-ins here and on each worker."),
    "api": ("servers", "Serve the HTTP API and Slack on a shared Redis."),
    "simulate": ("servers", "Serve a simulated cloud to rehearse on."),
}
