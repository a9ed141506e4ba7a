stack: silences
variables: {url: "", clusters: [], repeatable: false}
connections:
  alerts: {url: "${var.url}"}
resources:
  silence:
    kind: http_resource
    for_each: ${var.clusters}
    connection: alerts
    find:
      get: /silences
      pick: "[?comment=='${self.key}' && status.state!='expired']"
    create:
      post: /silences
      body:
        comment: ${self.key}
        createdBy: ops
        matchers: [{name: cluster, value: "${each.value}", isRegex: false}]
        startsAt: "2020-01-01T00:00:00Z"
        endsAt: "2099-01-01T00:00:00Z"
    settle: 10s
    repeatable: ${var.repeatable}
