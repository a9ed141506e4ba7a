# Prometheus rules for a scrape job named moorage. Every API process reports the same totals from
# the ledger, so the rules take the maximum over them, never the sum.
groups:
  - name: moorage
    rules:
      - alert: MoorageDown
        expr: absent(up{job="moorage"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The API is down, or cannot use Redis. Run `moorage doctor`.

      - alert: MoorageReplicaIsMissing
        expr: >-
          max(moorage_redis_replicas{state="in_touch"})
          < max(moorage_redis_replicas{state="remembered"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis has lost a replica. With none, nothing is sent. Run `moorage replicas`.

      - alert: MoorageNoWorker
        expr: max(moorage_workers{state="ready"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is signed in, so runs and schedules stand still.

      - alert: MoorageWorkerCannotSignIn
        expr: max(moorage_workers{state="cannot_sign_in"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker cannot get a token from IAM. `moorage doctor` names it and says why.

      - alert: MoorageWorkIsLate
        expr: max(moorage_timer_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Due work has waited {{ $value | humanizeDuration }}. Add a worker for its cloud.

      - alert: MoorageRunNeedsAPerson
        expr: max by (state) (moorage_runs{state=~"failed|paused|awaiting_approval"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Runs are waiting. See `moorage runs --state {{ $labels.state }}`.

      - alert: MoorageCloudIsFailing
        expr: |
          sum by (service) (max without (instance) (rate(moorage_cloud_calls_total{code=~"5..|429|none"}[10m])))
            / sum by (service) (max without (instance) (rate(moorage_cloud_calls_total[10m]))) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.service }} fail. Moorage keeps trying."
