# docs/deploying.md shows how to run the image.

FROM rust:1.95-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends protobuf-compiler libprotobuf-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked --features etcd --bin idgen

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin idgen \
    && install -d -o idgen -g idgen /data
COPY --from=build /src/target/release/idgen /usr/local/bin/idgen
USER 10001:10001
WORKDIR /data
VOLUME /data

# The store is named, so a container without its volume refuses to start rather than count from 1.
ENV IDGEN_STORE=sqlite:///data/idgen.db IDGEN_LISTEN=0.0.0.0:6379 IDGEN_HTTP=0.0.0.0:9379
EXPOSE 6379 9379

# The certificate is for the node's public name, which 127.0.0.1 is not.
HEALTHCHECK --interval=10s --timeout=3s --start-period=15s \
    CMD curl -fsS --noproxy '*' --insecure \
    "http${IDGEN_TLS_CERT:+s}://127.0.0.1:${IDGEN_HTTP##*:}/healthz"
ENTRYPOINT ["idgen"]
