# The platform: API, worker, egress proxy, and the kit that turns any image into a sandbox.
#   docker build -t overnight .
#   docker build -t overnight-trial --target trial .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS platform
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home overnight
ENV PATH=/opt/overnight/venv/bin:$PATH OVERNIGHT_HOME=/home/overnight/state
WORKDIR /opt/overnight/source

# The libraries come first, since they change less often than the code.
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/overnight/venv \
    && pip install --no-cache-dir uv \
    && uv pip install --no-cache --native-tls --compile-bytecode --python /opt/overnight/venv \
        --constraint constraints.txt --requirement pyproject.toml \
    && pip uninstall --yes uv
COPY . ./
RUN pip install --no-cache-dir --no-deps . && python -m overnight.sandbox.containers.kit /opt/overnight/kit

USER 1000:1000
WORKDIR /home/overnight
ENTRYPOINT ["tini", "--", "overnight"]

# PostgreSQL, Redis, an S3 store and Temporal, for the chart's `trial.enabled`.
FROM platform AS trial
USER root
RUN python -c 'import asyncio, pathlib; from overnight.programs import Program, provide; \
asyncio.run(provide(Program("servers", "postgresql=18 redis-server seaweedfs temporalio-cli"), pathlib.Path("/opt/trial")))' \
    && rm -rf /opt/trial/packages /opt/trial/repodata \
    && chmod -R a+rX /opt/trial
ENV PATH=$PATH:/opt/trial/programs/servers/bin
USER 1000:1000
ENTRYPOINT ["tini", "--"]

FROM platform
