# The whole stack on one machine. The service `owner` is Lorewell's server. It needs an API key
# before it listens beyond loopback:
#
#   docker compose build
#   export LOREWELL_API_KEY=$(docker compose run --rm -T owner lorewell keys create --role admin --all-tenants)
#   docker compose up --detach
name: lorewell

x-lorewell: &lorewell
  image: lorewell
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 40s

# The nightly flow embeds and summarises too, so the worker needs the same models as the server.
x-settings: &settings
  LOREWELL_KAFKA_BOOTSTRAP_SERVERS: kafka:19092
  LOREWELL_LLM_URL: ${LOREWELL_LLM_URL:-}
  LOREWELL_LLM_MODEL: ${LOREWELL_LLM_MODEL:-}
  LOREWELL_LLM_API_KEY: ${LOREWELL_LLM_API_KEY:-}

x-client: &client
  <<: *settings
  LOREWELL_URL: http://owner:8420
  LOREWELL_API_KEY: ${LOREWELL_API_KEY:-}
  PREFECT_API_URL: http://prefect:4200/api

services:
  owner:
    <<: *lorewell
    build: .
    pull_policy: build
    environment: *settings
    ports: ["127.0.0.1:8420:8420"]
    volumes: ["store:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/v1/health')"]
      interval: 10s
      start_period: 60s

  consumer:
    <<: *lorewell
    command: [lorewell, consume]
    environment: *client
    depends_on: [kafka, owner]

  prefect:
    <<: *lorewell
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      # By default they are in RAM, and a run that dies with the server holds its slot for good.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_UI_API_URL: http://127.0.0.1:4200/api
      # By default any web page could have this server run commands.
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 10s
      start_period: 120s

  deploy:
    <<: *lorewell
    restart: "no"
    command: [lorewell, deploy, --drain-every, "0"]
    environment: *client
    depends_on:
      prefect: {condition: service_healthy}

  worker:
    <<: *lorewell
    command: [prefect, worker, start, --pool, lorewell]
    environment: *client
    depends_on:
      deploy: {condition: service_completed_successfully}
      owner: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_MESSAGE_MAX_BYTES: 16777216
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

volumes:
  store:
  prefect:
  kafka:
