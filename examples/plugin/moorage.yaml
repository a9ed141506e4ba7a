# The service's file, for MOORAGE_CONFIG.
connections:
  alerts: {url: "http://127.0.0.1:9093/api/v2"}
hooks:
  before_drain:
    - action: silence-alerts
      params: {connection: alerts, labels: {node: "${node.ip}"}, minutes: 45}
