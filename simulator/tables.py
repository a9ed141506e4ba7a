"""How long things take and how many are allowed. `Simulator` takes overrides by name."""

# Real-world seconds, multiplied by the simulator's time scale.
DURATIONS: dict[str, float] = {
    "iks.error_answer": 50,
    "iks.master_deploy": 900,
    "iks.master_health": 200,
    "iks.master_update": 1200,
    "iks.master_update_shows": 20,
    "iks.cluster_delete": 300,
    "iks.pool_delete": 500,
    "iks.deleted_pool_shows": 60,
    "iks.worker_listed": 20,
    "iks.worker_provision": 240,
    "iks.worker_deploy": 120,
    "iks.worker_reload": 600,
    "iks.worker_delete": 120,
    "iks.successor_listed": 100,
    "iks.alb_appears": 720,
    "iks.alb_change": 60,
    "iks.secret_listed": 20,
    "iks.secret_create": 150,
    "iks.secret_update": 60,
    "iks.secret_delete": 60,
    "iks.kubeconfig": 90,
    "iks.addon_change": 180,
    "iks.master_refresh": 600,
}

QUOTAS: dict[str, int] = {
    "iks.clusters": 100,
    "iks.workers_per_cluster": 500,
    "iks.calls_per_10_s": 200,
}
