"""Every command: its name, its typer function as `module:function`, and its line in the help.

A module is imported only when its command is used, to keep start-up quick. A function may also be
a `typer.Typer` or a `TyperGroup`, for a command with sub-commands.
"""

COMMANDS: dict[str, tuple[str, str]] = {
    "demo": ("demo:demo", "See it work on a simulated cloud. Needs no account."),
    "validate": ("checking:validate", "Check a stack file. Needs no account."),
    "plan": ("changing:plan", "Show what an apply would do. Never writes."),
    "apply": ("changing:apply", "Make the cloud match a stack file."),
    "destroy": ("changing:destroy", "Delete what a stack owns."),
    "run": ("actions:run", "Run a one-off action, such as resize-pool."),
    "runs": ("inspecting:runs", "List runs, newest first."),
    "show": ("inspecting:show", "Show one run, with its history."),
    "watch": ("steering:watch", "Follow a run until it stops."),
    "pause": ("steering:pause", "Stop a run's new writes until it is resumed."),
    "resume": ("steering:resume", "Continue a paused or failed run."),
    "cancel": ("steering:cancel", "End a run for good. Deletes nothing."),
    "approve": ("steering:approve", "Approve the plan of someone else's run."),
    "approvals": ("approvals:approvals", "Show the approval rules in force, or loosen them."),
    "stacks": ("owning:stacks", "Show what each stack owns, with its outputs."),
    "forget": ("owning:forget", "Give up ownership without deleting."),
    "schedules": ("scheduling:schedules", "Show each schedule's last and next run."),
    "backup": ("backing_up:backup", "Write the whole ledger to a file."),
    "restore": ("backing_up:restore", "Load a backup. Unfinished runs come back paused."),
    "repair": ("repairing:repair", "Mend the damaged file of a command's own Redis."),
    "import": ("importing:import_stack", "Print a stack from Terraform's JSON or a live cluster."),
    "terraform": ("exporting:terraform", "Print Terraform's import blocks for what a stack owns."),
    "worker": ("serving:worker", "Run one worker on a shared Redis."),
    "schema": ("checking:schema", "Print a JSON Schema of stack files, for editors."),
    "up": ("hosting:up", "Run Redis, a worker, the API and Flower on this machine."),
    "flower": ("hosting:flower", "Serve Flower, to watch runs in a browser."),
    "doctor": ("doctor:doctor", "Check Redis, the workers, the key and the configuration."),
    "api": ("api:api", "Serve the HTTP API and Slack on a shared Redis."),
    "simulate": ("serving:simulate", "Serve a simulated cloud to rehearse on."),
}
