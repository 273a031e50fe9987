# A scheduler and three workers on a private network. From the checkout:
#
#   docker compose -f examples/cluster/compose.yaml up -d --build
#   repro bisect scenarios/gpt2_gloo.yaml --scheduler tcp://127.0.0.1:8786
#
# Whoever can reach the scheduler can run any code on the workers. Its port is published to this machine alone.
services:
  scheduler:
    image: ${REPRO_CLUSTER_IMAGE:-repro-cluster}
    build: &build
      context: ../..
      dockerfile: examples/cluster/Dockerfile
      args:
        BASE: ${REPRO_CLUSTER_BASE:-python:3.11-slim-bookworm}
    command: [dask, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    init: true
    networks: [cluster]
    ports: ["127.0.0.1:${REPRO_CLUSTER_PORT:-8786}:8786"]

  worker:
    image: ${REPRO_CLUSTER_IMAGE:-repro-cluster}
    build: *build
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-nanny, --no-dashboard]
    init: true
    depends_on: [scheduler]
    deploy:
      replicas: ${REPRO_CLUSTER_WORKERS:-3}
    networks: [cluster]
    shm_size: 1g
    volumes: [/cache]
    environment:
      REPRO_RUNNER: local
      REPRO_CACHE_LIMIT: ${REPRO_CACHE_LIMIT:-20g}
      # These are passed on if they are set.
      REPRO_INDEX_ONLY:
      PIP_INDEX_URL:
      UV_DEFAULT_INDEX:
      HF_ENDPOINT:

networks:
  cluster:
