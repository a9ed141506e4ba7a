# docs/deploying.md explains the variables, and how to rehearse on the simulator.
name: moorage

x-redis: &redis
  MOORAGE_REDIS_URL: redis://redis:6379/0

# The API needs these as well: a run is taken only by a worker for the same cloud.
x-cloud: &cloud
  MOORAGE_CONFIG: ${MOORAGE_CONFIG_DIR:+/etc/moorage/moorage.yaml}
  MOORAGE_PUBLIC_URL: &public-url ${MOORAGE_PUBLIC_URL:-http://127.0.0.1:${API_PORT:-8000}}
  MOORAGE_READ_ONLY:
  MOORAGE_TIME_SCALE:
  IBMCLOUD_REGION:
  IBMCLOUD_VISIBILITY:
  IBMCLOUD_IAM_API_ENDPOINT:
  IBMCLOUD_CS_API_ENDPOINT:
  IBMCLOUD_IS_NG_API_ENDPOINT:
  IBMCLOUD_GT_API_ENDPOINT:
  IBMCLOUD_RESOURCE_MANAGEMENT_API_ENDPOINT:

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
    environment:
      <<: [*redis, *cloud]
      IBMCLOUD_API_KEY:
    env_file: [{path: worker.env, required: false}]
    volumes: &configuration ["${MOORAGE_CONFIG_DIR:-./examples}:/etc/moorage:ro"]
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
    environment:
      <<: [*redis, *cloud]
    env_file: [{path: api.env, required: false}]
    volumes: *configuration
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, &get "import sys, httpx; httpx.get(sys.argv[1], timeout=10, trust_env=False).raise_for_status()", "http://127.0.0.1:8000/readyz"]

  flower:
    <<: *moorage
    command: [flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *redis
      FLOWER_BASIC_AUTH:
      FLOWER_MAX_TASKS:
      MOORAGE_PUBLIC_URL: *public-url
    volumes: ["flower:/var/lib/moorage"]
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *get, "http://127.0.0.1:5555/healthcheck"]

  simulator:
    <<: *moorage
    profiles: [simulator]
    depends_on: {}
    command: [simulate, --host, 0.0.0.0, --port, "8080", --url, "http://simulator:8080"]
    environment:
      MOORAGE_TIME_SCALE:
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8080), 5)"]

volumes:
  redis:
  flower:
