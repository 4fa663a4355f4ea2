# Three hosts on one PostgreSQL, at ports 7878 to 7880. README.md says how to start them.
name: windlass

x-host: &host
  image: localhost/windlass:0.1.0
  pull_policy: never
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}
  environment: &environment
    # No TLS, since the database is reached only over this file's own network.
    WINDLASS_STORE: postgres://windlass@postgres/windlass?sslmode=disable
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    WINDLASS_TOKEN: ${WINDLASS_TOKEN:?set it in .env}
  volumes:
    - ./project:/project:ro
  networks: [default, store]
  healthcheck:
    # The image has no curl. This asks the host for something that it must read from the store.
    test: [CMD, windlass, hosts, --server, "http://127.0.0.1:7878"]
    interval: 10s
    timeout: 5s
    start_period: 60s
  # Longer than `shutdown-grace`, so that a host hands its instances over.
  stop_grace_period: 30s
  # A host takes three quarters of this as its budget.
  mem_limit: 2g
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # With an id of its own, a host that restarts takes its instances back at once.
  host-1:
    <<: *host
    environment: {<<: *environment, WINDLASS_HOST_ID: host-1}
    ports: ["127.0.0.1:7878:7878"]
  host-2:
    <<: *host
    environment: {<<: *environment, WINDLASS_HOST_ID: host-2}
    ports: ["127.0.0.1:7879:7878"]
  host-3:
    <<: *host
    environment: {<<: *environment, WINDLASS_HOST_ID: host-3}
    ports: ["127.0.0.1:7880:7878"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: windlass
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - store:/var/lib/postgresql/data
    networks: [store]
    healthcheck:
      # Over TCP, because the server that creates the database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=windlass]
      interval: 2s
      retries: 30

networks:
  store: {internal: true}

volumes:
  store:
