# docs/deploying.md explains the variables, and how to rehearse on the simulator.
name: moorage

# Settings come through `env_file`, where a later file wins. A name under `environment` would win
# over all of them, even with no value. `raw` keeps Compose from expanding a `$` in a secret.
x-files:
  - &shared {path: "${MOORAGE_ENV_DIR:-.}/.env", required: false, format: raw}
  - &settings deploy/compose/settings.list

# Only workers call the cloud, so a key in .env goes no further.
x-no-keys: &no-keys
  IC_API_KEY: ""
  IBMCLOUD_API_KEY: ""
  BM_API_KEY: ""
  BLUEMIX_API_KEY: ""
  IC_IAM_TOKEN: ""
  IBMCLOUD_IAM_TOKEN: ""
  IC_IAM_REFRESH_TOKEN: ""
  IBMCLOUD_IAM_REFRESH_TOKEN: ""

x-configuration: &configuration
  type: bind
  source: ${MOORAGE_CONFIG_DIR:-./examples}
  target: /etc/moorage
  read_only: true
  bind: {create_host_path: false}

x-moorage: &moorage
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: {condition: service_healthy}

x-health: &health
  interval: 15s
  timeout: 15s
  start_period: 30s

services:
  # It has no published port, because access to Redis is an administrator's access.
  redis:
    image: redis:8
    command:
      [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: ["redis:/data"]
    healthcheck:
      # While it loads its data it answers LOADING, and redis-cli still exits 0.
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 2m

  worker:
    <<: *moorage
    command: [worker]
    deploy: {replicas: 2}
    env_file:
      - *shared
      - *settings
      - deploy/compose/keys.list
      - {path: "${MOORAGE_ENV_DIR:-.}/worker.env", required: false, format: raw}
    volumes: [*configuration]
    # Longer than a write may take (150 s), so that a stopping worker hears its answer.
    stop_grace_period: 3m
    healthcheck:
      <<: *health
      test: [CMD, moorage, doctor, --own-worker]
      interval: 60s
      start_interval: 5s

  api:
    <<: *moorage
    command: [api, --host, 0.0.0.0, --port, "8000"]
    environment: *no-keys
    env_file:
      - *shared
      - *settings
      - {path: "${MOORAGE_ENV_DIR:-.}/api.env", required: false, format: raw}
    volumes: [*configuration]
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import sys, httpx; httpx.get(sys.argv[1], timeout=10, trust_env=False).raise_for_status()", "http://127.0.0.1:8000/readyz"]

  flower:
    <<: *moorage
    command: [flower, --host, 0.0.0.0, --port, "5555"]
    environment: *no-keys
    env_file:
      - deploy/compose/login.list
      - *shared
      - *settings
      - {path: "${MOORAGE_ENV_DIR:-.}/flower.env", required: false, format: raw}
    volumes: [*configuration, "flower:/var/lib/moorage"]
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, &listens "import socket, sys; socket.create_connection(('127.0.0.1', sys.argv[1]), 5)", "5555"]

  simulator:
    <<: *moorage
    profiles: [simulator]
    depends_on: {}
    command: [simulate, --host, 0.0.0.0, --port, "8080", --url, "http://simulator:8080"]
    environment:
      MOORAGE_TIME_SCALE:
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *listens, "8080"]

volumes:
  redis:
  flower:
