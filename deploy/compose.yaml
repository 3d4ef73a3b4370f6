# The service and its dashboards on one machine. docs/deploy.md says how to start it.
name: scribblecut

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # which rotates

x-build: &build
  context: ..
  dockerfile: deploy/docker/Dockerfile
  target: cpu
  args:
    EXTRAS: ${EXTRAS-s3}

x-environment: &environment
  SCRIBBLECUT_HOST: 0.0.0.0
  SCRIBBLECUT_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0

x-role: &role
  <<: *confined
  build: *build
  init: true
  read_only: true
  tmpfs: [/tmp, "/var/cache/scribblecut:uid=10001,gid=10001,exec"]
  env_file:
    - path: settings.env
      required: false
  environment: *environment
  depends_on:
    redis:
      condition: service_healthy

x-worker: &worker
  <<: *role
  stop_grace_period: 330s # to finish a solve, which may take SCRIBBLECUT_SOLVE_SECONDS
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/metrics')"]
    interval: 10s
    start_period: 10m

services:
  redis:
    <<: *confined
    image: redis:7.4-alpine
    user: redis
    read_only: true
    command:
      - redis-server
      - --bind
      - 0.0.0.0
      - --port
      - "6379"
      - --dir
      - /data
      - --requirepass
      - ${REDIS_PASSWORD:?set it in deploy/.env}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory
      - ${REDIS_MAXMEMORY:-4gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in deploy/.env}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 2s
      start_period: 2m

  gateway:
    <<: *role
    command: [gateway, --grpc-port, "50051", --http-port, "8080"]
    environment:
      <<: *environment
      SCRIBBLECUT_API_KEYS: ${SCRIBBLECUT_API_KEYS:?set it in deploy/.env}
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    stop_grace_period: 30s # more than SCRIBBLECUT_DRAIN_SECONDS
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
      start_period: 10m

  worker-cpu:
    <<: *worker
    command: [worker, --device, cpu, --metrics-port, "9100"]
    deploy:
      replicas: ${CPU_WORKERS:-2}

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      <<: *build
      target: cuda
      args:
        EXTRAS: ${EXTRAS-s3}
        CUDA: ${CUDA:-cuda12}
    command: [worker, --device, gpu, --metrics-port, "9100"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${GPU:-0}"]
              capabilities: [gpu]

  # It has no password, so it has no published port. Grafana's Explore page queries it.
  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro

volumes:
  redis:
  prometheus:
  grafana:
