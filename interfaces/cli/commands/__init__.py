"""Every command: its name, its typer function as `module:function`, and its line in the help.

A module is imported only when its command is used, to keep start-up quick. A function may also be
a `typer.Typer` or a `TyperGroup`, for a command with sub-commands.
"""

COMMANDS: dict[str, tuple[str, str]] = {
    "demo": ("servers.demo:demo", "See it work on a simulated cloud. Needs no account."),
    "validate": ("changes.validate:validate", "Check a stack file. Needs no account."),
    "plan": ("changes.apply:plan", "Show what an apply would do. Never writes."),
    "apply": ("changes.apply:apply", "Make the cloud match a stack file."),
    "destroy": ("changes.apply:destroy", "Delete what a stack owns."),
    "run": ("changes.run:run", "Run a one-off action, such as resize-pool."),
    "runs": ("runs.show:runs", "List runs, newest first."),
    "show": ("runs.show:show", "Show one run, with its history."),
    "watch": ("runs.resume:watch", "Follow a run until it stops."),
    "pause": ("runs.resume:pause", "Stop a run's new writes until it is resumed."),
    "resume": ("runs.resume:resume", "Continue a paused or failed run."),
    "cancel": ("runs.resume:cancel", "End a run for good. Deletes nothing."),
    "approve": ("runs.resume:approve", "Approve the plan of someone else's run."),
    "approvals": (
        "ledger.approvals:approvals",
        "Show the approval rules in force, or loosen them.",
    ),
    "stacks": ("ledger.stacks:stacks", "Show what each stack owns, with its outputs."),
    "forget": ("ledger.stacks:forget", "Give up ownership without deleting."),
    "schedules": ("runs.schedules:schedules", "Show each schedule's last and next run."),
    "backup": ("ledger.backup:backup", "Write the whole ledger to a file."),
    "restore": ("ledger.backup:restore", "Load a backup. Unfinished runs come back paused."),
    "repair": ("ledger.repair:repair", "Mend the damaged file of a command's own Redis."),
    "import": (
        "changes.import_stack:import_stack",
        "Print a stack from Terraform's JSON or a live cluster.",
    ),
    "terraform": (
        "changes.terraform:terraform",
        "Print Terraform's import blocks for what a stack owns.",
    ),
    "worker": ("servers.worker:worker", "Run one worker on a shared Redis."),
    "schema": ("changes.validate:schema", "Print a JSON Schema of stack files, for editors."),
    "up": ("servers.up:up", "Run Redis, a worker, the API and Flower on this machine."),
    "flower": ("servers.up:flower", "Serve Flower, to watch runs in a browser."),
    "doctor": ("ledger.doctor:doctor", "Check Redis, the workers, the key and the configuration."),
    "api": ("servers.api:api", "Serve the HTTP API and Slack on a shared Redis."),
    "simulate": ("servers.worker:simulate", "Serve a simulated cloud to rehearse on."),
}
