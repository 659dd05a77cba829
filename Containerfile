FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY Cargo.toml Cargo.lock LICENSE README.md ./
COPY crates crates
COPY tests tests
RUN cargo install --locked --path crates/cli --root /installed

# Not `scratch`: CI jobs need a shell, and modules come by git, over HTTPS or SSH.
FROM alpine:3.22
RUN apk add --no-cache ca-certificates git openssh-client && adduser -D -u 65532 mirror
COPY --from=build /installed/bin/tofumirror /usr/local/bin/
USER 65532
WORKDIR /home/mirror
ENTRYPOINT ["tofumirror"]
