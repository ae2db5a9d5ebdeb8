# What most repositories expect of a machine: git, a compiler, and the usual tools.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        build-essential ca-certificates curl file git jq less patch pkg-config procps unzip xz-utils zip \
    && rm -rf /var/lib/apt/lists/*
