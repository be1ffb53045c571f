# The whole stack on one machine. The service `owner` is Lorewell's server. The first time, put two
# passwords and an API key in .env:
#
#   (umask 077; for name in PREFECT KAFKA; do echo ${name}_PASSWORD=$(openssl rand -hex 24); done >>.env)
#   docker compose build
#   echo LOREWELL_API_KEY=$(docker compose run --rm -T owner lorewell keys create --role admin --all-tenants) >>.env
#   docker compose up --detach
#
# The console takes that key. Prefect and Kafka take the name `lorewell` and their password.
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
  LOREWELL_KAFKA_SECURITY_PROTOCOL: SASL_PLAINTEXT
  LOREWELL_KAFKA_SASL_MECHANISM: PLAIN
  LOREWELL_KAFKA_SASL_USERNAME: lorewell
  LOREWELL_KAFKA_SASL_PASSWORD: ${KAFKA_PASSWORD:?}
  LOREWELL_LLM_URL: ${LOREWELL_LLM_URL:-}
  LOREWELL_LLM_MODEL: ${LOREWELL_LLM_MODEL:-}
  LOREWELL_LLM_API_KEY: ${LOREWELL_LLM_API_KEY:-}

x-client: &client
  <<: *settings
  LOREWELL_URL: http://owner:8420
  LOREWELL_API_KEY: ${LOREWELL_API_KEY:-}
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: &prefect-login lorewell:${PREFECT_PASSWORD:?}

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
      # By default any local account or web page could have this server run commands.
      PREFECT_SERVER_API_AUTH_STRING: *prefect-login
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
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      # The topic holds what every user said, and on Linux the host can reach INSIDE too.
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:SASL_PLAINTEXT,INSIDE:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
      KAFKA_LISTENER_NAME_HOST_PLAIN_SASL_JAAS_CONFIG: &kafka-login >-
        org.apache.kafka.common.security.plain.PlainLoginModule required
        username="lorewell" password="${KAFKA_PASSWORD:?}" user_lorewell="${KAFKA_PASSWORD:?}";
      KAFKA_LISTENER_NAME_INSIDE_PLAIN_SASL_JAAS_CONFIG: *kafka-login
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
