# docs/deployment.md says what goes in the .env file beside this one.
name: tipline

x-tipline: &tipline
  image: tipline
  build: { context: .., dockerfile: docker/Dockerfile }
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: [{ path: tipline.env, required: false }]
  environment:
    TIPLINE_URL: https://${TIPLINE_HOST:?}
    # Nothing but this file's own services can reach the web servers.
    TIPLINE_PROXY: "*"
    TIPLINE_TUTOR_PORT: "8001"
    TIPLINE_SECRET_KEY: ${TIPLINE_SECRET_KEY:?}
    TIPLINE_PSEUDONYM_KEY: ${TIPLINE_PSEUDONYM_KEY:?}
    DATABASE_URL: postgres://tipline:${POSTGRES_PASSWORD:?}@postgres/tipline
    REDIS_URL: redis://redis/0
    TIPLINE_S3_BUCKET: tipline
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    AWS_ACCESS_KEY_ID: tipline
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
    bucket: { condition: service_completed_successfully }

x-often: &often
  interval: 10s
  timeout: 10s
  start_period: 60s

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["443:443", "80:80"]
    environment:
      TIPLINE_HOST: ${TIPLINE_HOST:?}
      TIPLINE_TLS: ${TIPLINE_TLS:-internal}
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "./certificates:/certificates:ro", "proxy:/data"]
    depends_on:
      web: { condition: service_healthy }
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2019/config/"]

  web:
    <<: *tipline
    command: [serve, --host, 0.0.0.0, --no-workers]
    deploy: { replicas: 2 }
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/')"]

  import:
    <<: *tipline
    command: [worker, import]

  predict:
    <<: *tipline
    command: [worker, predict]

  train:
    <<: *tipline
    command: [worker, train]

  # One only, since it decides who has the tracker. An attempt lies in its volume until it is stored.
  tutor:
    <<: *tipline
    command: [tutor, --host, 0.0.0.0]
    volumes: ["tutor:/data"]

  # docker compose --profile gpu up --detach --scale train=0
  train-gpu:
    <<: *tipline
    profiles: [gpu]
    image: tipline-gpu
    build: { context: .., dockerfile: docker/Dockerfile, args: { TORCH_INDEX: "" } }
    command: [worker, train]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tipline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tipline]

  # It holds only wake-up messages, which are sent again if lost, so it needs no volume.
  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, ping]

  # Only the S3 port asks for a key, so the store's other ports stay inside its container.
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: tipline
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?}
    volumes: ["s3:/data"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  bucket:
    <<: *tipline
    restart: "no"
    depends_on:
      s3: { condition: service_healthy }
    entrypoint:
      - python
      - -c
      - import boto3; s3 = boto3.client('s3'); s3.list_buckets()['Buckets'] or s3.create_bucket(Bucket='tipline')

volumes:
  postgres:
  proxy:
  s3:
  tutor:
