# docs/kubernetes.md has an example. The chart holds no secret: it names Secrets that you make.

image:
  repository: ""  # required: where you pushed the image that the Dockerfile builds
  tag: ""  # the chart's appVersion if empty
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

redis:
  secret: ""  # required: the Secret that holds the URL
  key: MOORAGE_REDIS_URL

# Variables for all three parts, such as IBMCLOUD_REGION or MOORAGE_READ_ONLY.
env: {}
# The address at which people reach the console.
publicUrl: ""

# The service's file, which becomes /etc/moorage/moorage.yaml.
config: {}
# Files beside it, such as stacks, as text by name.
files: {}
# A ConfigMap of your own with moorage.yaml, in place of `config` and `files`.
existingConfigMap: ""

serviceAccount:
  name: ""  # one of your own. If empty, the chart makes one with no rights

# For all three parts, such as a kubeconfig, or the authority of Redis's certificate.
volumes: []
volumeMounts: []

podAnnotations: {}
nodeSelector: {}
tolerations: []

worker:
  replicas: 2
  threads: 32
  secrets: []  # Secrets whose keys become variables: cloud keys, MOORAGE_SECRET_*, notifications
  trustedProfile: ""  # the name of an IBM trusted profile, to sign in without a key
  # Longer than a write may take (150 s), so that a stopping worker hears its answer.
  terminationGracePeriodSeconds: 180
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

api:
  enabled: true
  replicas: 2
  secrets: []  # API tokens, and the secrets of OpenID Connect, Slack and webhooks
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}

flower:
  enabled: true
  secrets: []  # FLOWER_BASIC_AUTH. Without it, each new pod makes a login
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 512Mi}

# For the API and the console, at `publicUrl`. OpenShift makes a Route of it.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""
