# Silences one cluster's alerts until a given time. It needs no IBM Cloud key.
#   moorage apply examples/alertmanager-silence.yaml --var until=2031-01-01T06:00:00Z
stack: quiet
variables:
  alertmanager: http://127.0.0.1:9093
  cluster: shop
  until: "2031-01-01T00:00:00Z"
connections:
  alerts:
    url: ${var.alertmanager}/api/v2
resources:
  silence:
    kind: http_resource
    connection: alerts
    # Alertmanager chooses a silence's id, so the comment carries a key by which to find it.
    find:
      get: /silences
      pick: "[?comment=='${self.key}' && status.state!='expired']"
    id: id
    create:
      post: /silences
      body: &silence
        comment: ${self.key}
        createdBy: moorage
        matchers: [{name: cluster, value: "${var.cluster}", isRegex: false}]
        # Alertmanager moves a start in the past to now. That is no drift.
        startsAt: "2020-01-01T00:00:00Z"
        endsAt: ${var.until}
    # It may end this silence and answer with a new one. Moorage then owns that.
    update:
      post: /silences
      body:
        <<: *silence
        id: ${self.id}
    ready: status.state == 'active'
    outputs: {since: startsAt}
    delete:
      delete: /silence/${self.id}
      repeatable: true  # ending it twice does no harm
outputs:
  silence: ${silence.id}
  since: ${silence.since}
