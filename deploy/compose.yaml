# One machine. docs/deployment.md says how to make deploy/tls and deploy/.env.
name: endorank
services:
  endorank:
    image: endorank:0.2.0
    build: {context: .., dockerfile: deploy/Dockerfile}
    init: true
    restart: unless-stopped
    shm_size: 1gb
    stop_grace_period: 60s
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8050:8050"]
    volumes: ["home:/data", "./tls:/tls:ro"]
    environment:
      ENDORANK_HOST: 0.0.0.0
      ENDORANK_WEB_URL: https://localhost:8050
      ENDORANK_TLS_CERT: /tls/tls.crt
      ENDORANK_TLS_KEY: /tls/tls.key
      ENDORANK_DATABASE_URL: postgresql://endorank:${POSTGRES_PASSWORD:?}@postgres/endorank
      ENDORANK_S3_URL: http://minio:9000
      ENDORANK_S3_ACCESS_KEY: endorank
      ENDORANK_S3_SECRET_KEY: ${MINIO_PASSWORD:?}
    depends_on:
      postgres: {condition: service_healthy}
      minio: {condition: service_started}
  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment: {POSTGRES_USER: endorank, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?}"}
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1], interval: 2s, retries: 30}
  minio:
    image: endorank-minio:0.2.0
    build: {context: ., dockerfile: minio.Dockerfile}
    restart: unless-stopped
    volumes: ["minio:/data"]
    environment: {MINIO_ROOT_USER: endorank, MINIO_ROOT_PASSWORD: "${MINIO_PASSWORD:?}"}
volumes: {home: {}, postgres: {}, minio: {}}
