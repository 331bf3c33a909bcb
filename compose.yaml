# A cluster on one host. docs/cluster.md says how to use it, and how to add other machines.
#
#   for name in POSTGRES REDIS STORAGE; do echo "${name}_PASSWORD=$(openssl rand -hex 16)"; done > .env
#   docker compose up --detach --scale worker=4
#   docker compose run --rm client train example:digits
name: margrave

x-margrave: &margrave
  build: .
  init: true
  environment:
    MARGRAVE_DATABASE_URL: postgresql://margrave:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/margrave
    MARGRAVE_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    MARGRAVE_STORAGE_URL: s3://margrave
    AWS_ENDPOINT_URL: http://storage:8333
    AWS_ACCESS_KEY_ID: margrave
    AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:?set it in .env}
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
  volumes:
    - kernels:/var/cache/margrave
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    storage: {condition: service_healthy}

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 60s

services:
  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: margrave
      POSTGRES_DB: margrave
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    ports: ["${LISTEN_ADDRESS:-127.0.0.1}:5432:5432"]
    volumes: ["ledger:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host=127.0.0.1, --username=margrave]

  # Redis holds nothing worth keeping, so it writes nothing to disk.
  redis:
    image: redis:7.4.5-bookworm
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    ports: ["${LISTEN_ADDRESS:-127.0.0.1}:6379:6379"]
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, ping]

  # Only the S3 gateway asks for a key, so the rest of SeaweedFS stays on the container's loopback.
  storage:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    working_dir: /data
    command:
      - server
      - -dir=.
      - -s3
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment:
      AWS_ACCESS_KEY_ID: margrave
      AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:?set it in .env}
    ports: ["${LISTEN_ADDRESS:-127.0.0.1}:8333:8333"]
    volumes: ["blobs:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  coordinator:
    <<: *margrave
    restart: unless-stopped
    command: [coordinator]
    healthcheck:
      <<: *checks
      test: [CMD, margrave, doctor, --alive, coordinator]

  worker:
    <<: *margrave
    restart: unless-stopped
    stop_grace_period: 2m
    command: [worker, --threads, "${WORKER_THREADS:-1}"]
    healthcheck:
      <<: *checks
      test: [CMD, margrave, doctor, --alive, worker]

  # For `docker compose run`. It sees the folder DATA_FOLDER, and reads and writes there as CLIENT_USER.
  client:
    <<: *margrave
    profiles: [client]
    hostname: client
    user: ${CLIENT_USER:-1000:1000}
    working_dir: /data
    volumes: ["${DATA_FOLDER:-.}:/data"]

volumes:
  ledger:
  blobs:
  kernels:
