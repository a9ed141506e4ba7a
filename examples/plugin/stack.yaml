stack: quiet
variables:
  alertmanager: http://127.0.0.1:9093
connections:
  alerts: {url: "${var.alertmanager}/api/v2"}
resources:
  disk:
    kind: alertmanager_silence
    connection: alerts
    name: disk
    labels: {alertname: DiskFull}
    until: 2099-01-01T00:00:00Z
outputs:
  id: ${disk.id}
