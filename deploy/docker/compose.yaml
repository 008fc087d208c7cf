# A hub and two spokes, with TLS and logins. In this directory:
#
#   apus init hq=hq shop1=shop1 shop2=shop2
#   OWNER=$(id -u):$(id -g) docker compose up --detach --build
#   . apus-network/logins/admin.env
#   apus show routers --url https://localhost:4001
#
# Each router keeps its data in its folder, and runs as the user who owns that.

x-router: &router
  image: apus
  pull_policy: never
  user: ${OWNER:?set OWNER to the user and group that own apus-network, as in 1000:1000}
  restart: unless-stopped
  stop_grace_period: 60s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, curl, --fail, --silent, --cacert, /etc/apus/ca.pem, "https://localhost:8161/healthz"]
    interval: 10s
    start_period: 60s

services:
  hq:
    <<: *router
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    volumes: ["./apus-network/hq:/etc/apus"]
    ports: ["127.0.0.1:4001:4001", "127.0.0.1:5671:5671", "127.0.0.1:8161:8161"]
  shop1:
    <<: *router
    volumes: ["./apus-network/shop1:/etc/apus"]
  shop2:
    <<: *router
    volumes: ["./apus-network/shop2:/etc/apus"]
