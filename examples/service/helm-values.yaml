# helm install moorage deploy/helm/moorage --values examples/service/helm-values.yaml
image:
  repository: registry.example.com/platform/moorage
redis:
  secret: moorage-redis
env:
  IBMCLOUD_REGION: eu-de
publicUrl: https://moorage.example.com
ingress:
  enabled: true
  tlsSecret: moorage-tls
config:
  tokens:
    - {name: ci, role: operator, token_env: CI_TOKEN}
worker:
  secrets: [moorage-worker]
api:
  secrets: [moorage-api]
flower:
  secrets: [moorage-flower]
