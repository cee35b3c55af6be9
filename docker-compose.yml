# Sayso for a team: `docker compose up --detach --wait`. See docs/deployment.md.
# A variable with no value here is taken from your .env file, or your shell.

x-sayso: &sayso
  image: sayso
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges=true]
  networks: [default, data]
  logging: &logging
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

# Bubblewrap makes user namespaces, and mounts /proc in them. It needs no capability or privilege.
x-sandbox: &sandbox
  - no-new-privileges=true
  - seccomp=unconfined
  - apparmor=unconfined
  - systempaths=unconfined

x-common: &common
  SAYSO_URL:
  SAYSO_GITHUB_TOKEN:
  SAYSO_GITHUB_URL:
  SAYSO_LEASE_SECONDS:
  REDIS_URL: redis://redis:6379/0
  SAYSO_REDIS_PASSWORD_FILE: /secrets/redis/password

x-logs: &logs
  SAYSO_LOG_FORMAT: ${SAYSO_LOG_FORMAT:-json}
  SAYSO_LOG_LEVEL: ${SAYSO_LOG_LEVEL:-info}

x-as-owner: &as-owner
  DATABASE_URL: postgresql://sayso_owner@postgres:5432/sayso
  SAYSO_DATABASE_PASSWORD_FILE: /secrets/owner/password

x-as-web: &as-web
  DATABASE_URL: postgresql://sayso_web@postgres:5432/sayso
  SAYSO_DATABASE_PASSWORD_FILE: /secrets/web/password

x-models: &models
  ANTHROPIC_API_KEY:
  ANTHROPIC_AUTH_TOKEN:
  ANTHROPIC_BASE_URL:
  CLAUDE_CODE_OAUTH_TOKEN:
  CURSOR_API_KEY:
  GEMINI_API_KEY:
  GOOGLE_GEMINI_BASE_URL:
  OPENAI_API_KEY:
  OPENAI_BASE_URL:

services:
  passwords:
    <<: *sayso
    build:
      context: .
      args: [AGENTS, PACKAGES]
    command: [passwords, /secrets]
    networks: [data]
    volumes:
      - owner-password:/secrets/owner
      - postgres-password:/secrets/postgres
      - redis-password:/secrets/redis
      - web-password:/secrets/web
      - worker-password:/secrets/worker

  postgres:
    image: postgres:17-bookworm
    user: postgres
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_PASSWORD_FILE: /docker-entrypoint-initdb.d/password
    volumes:
      - database:/var/lib/postgresql/data
      # On its first start it runs roles.sql. Without nocopy, the volume would become root's.
      - postgres-password:/docker-entrypoint-initdb.d:ro,nocopy
    depends_on:
      passwords: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, which it does not listen on until the roles are made.
      test: [CMD, pg_isready, --quiet, --host, 127.0.0.1]
      interval: 3s
      start_period: 2m
    shm_size: 256m
    stop_grace_period: 1m
    cap_drop: [ALL]
    security_opt: [no-new-privileges=true]
    networks: [data]
    logging: *logging
    restart: unless-stopped

  redis:
    image: redis:7-bookworm
    user: redis
    # Messages are only nudges, so none is saved.
    command: [redis-server, /secrets/redis/redis.conf, --save, ""]
    volumes: ["redis-password:/secrets/redis:ro"]
    depends_on:
      passwords: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cat /secrets/redis/password) redis-cli -p 6379 ping | grep -q PONG
      interval: 3s
      start_period: 1m
    cap_drop: [ALL]
    security_opt: [no-new-privileges=true]
    networks: [data]
    logging: *logging
    restart: unless-stopped

  migrate:
    <<: *sayso
    command: [migrate]
    environment:
      <<: *as-owner
      SAYSO_HOME: /tmp/home
    volumes: ["owner-password:/secrets/owner:ro"]
    depends_on:
      postgres: {condition: service_healthy}
    networks: [data]

  web:
    <<: *sayso
    command:
      [serve, --host, 0.0.0.0, --port, "8000", --no-worker, --no-token, --publish-key, /secrets/verifier/key]
    environment:
      <<: [*common, *logs, *as-web]
      SAYSO_EMAIL_FROM:
      SAYSO_EMAIL_URL:
      SAYSO_NOTIFY_ALLOW:
      SAYSO_OIDC_CLIENT_ID:
      SAYSO_OIDC_CLIENT_SECRET:
      SAYSO_OIDC_ISSUER:
      SAYSO_OIDC_NAME:
    volumes:
      - home:/var/lib/sayso
      - verifier:/secrets/verifier
      - redis-password:/secrets/redis:ro
      - web-password:/secrets/web:ro
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]
    depends_on:
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8000/readyz"]
      interval: 5s
      timeout: 15s
      start_period: 1m
    stop_grace_period: 30s
    restart: unless-stopped

  worker:
    <<: *sayso
    command: [worker]
    environment:
      <<: [*common, *logs, *models]
      DATABASE_URL: postgresql://sayso_worker@postgres:5432/sayso
      SAYSO_DATABASE_PASSWORD_FILE: /secrets/worker/password
      SAYSO_VERIFIER_KEY_FILE: /secrets/verifier/key
      SAYSO_CONCURRENCY:
      SAYSO_DRAIN_SECONDS: ${SAYSO_DRAIN_SECONDS:-60}
    volumes:
      # With no name, so that each worker has its own.
      - /var/lib/sayso
      # Read-only, or a worker could leave git a command to run beside the signing key.
      - credentials:/home/sayso:ro
      - verifier:/secrets/verifier:ro
      - redis-password:/secrets/redis:ro
      - worker-password:/secrets/worker:ro
    security_opt: *sandbox
    depends_on:
      web: {condition: service_healthy}
    healthcheck:
      test: [CMD-SHELL, "find /var/lib/sayso/ready -mmin -1 | grep -q ready"]
      interval: 5s
      start_period: 1m
    # It ends by itself, at most 25 seconds after SAYSO_DRAIN_SECONDS.
    stop_grace_period: 24h
    deploy:
      replicas: ${WORKERS:-1}
    restart: unless-stopped

  # `docker compose run --rm operator COMMAND`. It tries projects just as a worker would run them.
  operator:
    <<: *sayso
    profiles: [tools]
    environment:
      <<: [*common, *as-web, *models]
    volumes:
      - home:/var/lib/sayso
      - credentials:/home/sayso
      - redis-password:/secrets/redis:ro
      - web-password:/secrets/web:ro
    security_opt: *sandbox
    depends_on:
      postgres: {condition: service_healthy}
    # What it prints can be a token, a link or a backup.
    logging: {driver: none}

  # `docker compose run --rm -T restore < sayso.zip`
  restore:
    <<: *sayso
    profiles: [tools]
    entrypoint: [sayso, restore, "-"]
    environment:
      <<: *as-owner
      TMPDIR: /var/lib/sayso
    volumes:
      - home:/var/lib/sayso
      - owner-password:/secrets/owner:ro
    depends_on:
      postgres: {condition: service_healthy}
    networks: [data]

networks:
  default:
  data: {internal: true}

volumes:
  database:
  home:
  credentials:
  verifier:
  owner-password:
  postgres-password:
  redis-password:
  web-password:
  worker-password:
