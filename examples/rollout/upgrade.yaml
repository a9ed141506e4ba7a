# Upgrades a fleet: one canary, the rest of dev, then prod in its window.
# To rehearse it, see docs/rollouts.md.
rollout: spring
variables:
  version: "1.35"
  shop: http://127.0.0.1:8700/apps
connections:
  shop: {url: "${var.shop}"}
action: upgrade-cluster
params: {version: "${var.version}"}
window: {cron: "0 22 * * tue,thu", lasts: 5h, timezone: Europe/Berlin}
freeze:
  - {from: 2027-03-25, to: 2027-03-30, reason: Easter}
healthy:
  - {connection: shop, get: "/health/${cluster.name}", holds: "status == 'ok'"}
stages:
  - {name: canary, account: dev, clusters: [dev-01], window: always, soak: 30m}
  - {name: dev, account: dev, window: always, at_once: 5, tolerate: 1}
  - {name: web, account: prod, tags: ["tier:web"], at_once: 50%, soak: 1h}
  - {name: rest, account: prod, at_once: 3}
