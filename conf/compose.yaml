# Runs three nodes on PostgreSQL, behind HAProxy on 127.0.0.1:6379. Run this in this folder:
#
#   printf 'IDGEN_PASSWORD=%s\nPOSTGRES_PASSWORD=%s\n' $(openssl rand -hex 16) $(openssl rand -hex 16) > .env
#   docker compose run --rm idgen1 init      # once, by hand
#   docker compose up --detach --wait
#
# The status pages are on 127.0.0.1:9381, 9382 and 9383.
name: idgen

x-node: &node
  build: ..
  restart: unless-stopped
  environment:
    IDGEN_STORE: postgres://idgen:${POSTGRES_PASSWORD:?set it in .env, in letters and digits}@postgres/ids
    IDGEN_PASSWORD: ${IDGEN_PASSWORD:?set it in .env}
    # HAProxy needs two seconds to see that a node is stopping, so the node serves for three.
    IDGEN_SHUTDOWN_DELAY: 3s
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: { condition: service_healthy }

services:
  idgen1:
    <<: *node
    hostname: idgen1
    ports: ["127.0.0.1:9381:9379"]
  idgen2:
    <<: *node
    hostname: idgen2
    ports: ["127.0.0.1:9382:9379"]
  idgen3:
    <<: *node
    hostname: idgen3
    ports: ["127.0.0.1:9383:9379"]

  haproxy:
    image: haproxy:3.2
    restart: unless-stopped
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    depends_on:
      idgen1: { condition: service_healthy }
      idgen2: { condition: service_healthy }
      idgen3: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: idgen
      POSTGRES_DB: ids
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, in letters and digits}
    # This volume records which IDs were issued. Back it up; docs/recovery.md shows how to restore.
    volumes: ["store:/var/lib/postgresql/data"]
    healthcheck:
      # This asks over TCP, so that the temporary server of the first setup does not pass.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=idgen, --dbname=ids]
      interval: 2s
      retries: 30

volumes:
  store:
