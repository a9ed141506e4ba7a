"""What `demo --console` adds: a small fleet, and runs that wait for the visitor."""

from pathlib import Path

from .....service.runs.requests import action_request
from .....service.runs.run_service import RunService
from .....service.runs.starting import Start
from .....simulator import Fault, Simulator

_CONFIGURATION = "approvals: {rules: [{clusters: [payments], required_for: [all]}]}\n"


def write_configuration(home: Path) -> Path:
    path = home / "moorage.yaml"
    path.write_text(_CONFIGURATION)
    return path


def start_others_runs(simulator: Simulator, service: RunService) -> None:
    """One awaits approval, and one comes to a write that left no trace."""
    zones = ["us-south-1", "us-south-2"]
    simulator.seed_cluster("dev", "vpc-gen2")
    simulator.seed_cluster("payments", "vpc-gen2", zones=zones, size=3, version="1.35")
    simulator.seed_cluster("search", "vpc-gen2", zones=zones, version="1.34")
    *_, worker = simulator.inventory("worker")
    simulator.break_worker(worker.id)
    simulator.add_faults(Fault("error", route="iks.*_worker", write=True, times=1))
    others = service.acting_as("demo-bot", "demo")
    for action, params in (
        ("resize-pool", {"cluster": "payments", "pool": "default", "size": 2}),
        ("replace-worker", {"cluster": "search", "worker": worker.id, "drain": False}),
    ):
        others.start(action_request(action, params, service.settings.region), Start())
