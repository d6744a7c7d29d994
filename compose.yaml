# The site and its workers share only PostgreSQL, Redis and S3. See docs/integration/install.md.
name: cytodesk

x-cytodesk: &cytodesk
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  environment:
    CYTODESK_URL: ${CYTODESK_URL:-}
    CYTODESK_TIME_ZONE: ${CYTODESK_TIME_ZONE:-UTC}
    DATABASE_URL: postgresql://cytodesk:${DATABASE_PASSWORD:?Set it in .env}@postgres/cytodesk
    REDIS_URL: redis://redis/0
    CYTODESK_S3_URL: http://s3:8333/cytodesk
    CYTODESK_S3_ACCESS_KEY: cytodesk
    CYTODESK_S3_SECRET_KEY: ${S3_SECRET_KEY:?Set it in .env}
    # These are passed on only if .env sets them.
    CYTODESK_IDLE_MINUTES:
    CYTODESK_CACHE_GB:
    CYTODESK_LEASE_SECONDS:
    CYTODESK_SWEEP_SECONDS:
    CYTODESK_PROXIES:
    CYTODESK_OIDC_ISSUER:
    CYTODESK_OIDC_CLIENT_ID:
    CYTODESK_OIDC_CLIENT_SECRET:
    CYTODESK_OIDC_SCOPES:
    CYTODESK_OIDC_GROUPS_CLAIM:
    CYTODESK_PUBLIC_SETS:
    CYTODESK_HL7_LISTEN:
    CYTODESK_HL7_CERT:
    CYTODESK_HL7_KEY:
    CYTODESK_HL7_CLIENT_CA:
    CYTODESK_HL7_CA:
    OMP_NUM_THREADS:
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  web:
    <<: *cytodesk
    command: [serve, --host, 0.0.0.0, --no-workers]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["web:/data", "backups:/backups"]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 2m

  workers:
    <<: *cytodesk
    command: [serve, --no-web, --queues, uploads, training]

  slides:
    <<: *cytodesk
    command: [serve, --no-web, --queues, slides]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: cytodesk
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cytodesk]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # It holds nothing that a sweep cannot send again.
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port, which asks for the key, can be reached from other containers.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -volume.max=0
      - -master.volumeSizeLimitMB=1024
    environment:
      AWS_ACCESS_KEY_ID: cytodesk
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?Set it in .env}
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 1m

volumes:
  web:
  backups:
  postgres:
  s3:
