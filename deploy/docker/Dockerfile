# From the top of the checkout:
#   docker build --file deploy/docker/Dockerfile --tag apus .
# Bridges with `driver: jms` need Java: add --build-arg PACKAGES=default-jre-headless

FROM rust:1.95-bookworm AS build
RUN rustup component add llvm-tools
WORKDIR /source
COPY . .
RUN make dist \
    && mkdir /unpacked \
    && tar --extract --file target/dist/apus-*.tar.gz --strip-components 1 --directory /unpacked

FROM debian:bookworm-slim
ARG PACKAGES=
# curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl ${PACKAGES} \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/apus --shell /usr/sbin/nologin apus \
    && install --directory --owner apus --group apus /var/lib/apus
COPY --from=build /unpacked /usr/local
USER 10001:10001
WORKDIR /var/lib/apus
VOLUME /var/lib/apus
ENV APUS_LOG_FORMAT=json
EXPOSE 4001 4100 5671 8161
ENTRYPOINT ["apus"]
CMD ["run", "--config", "/etc/apus/apus.yaml"]
