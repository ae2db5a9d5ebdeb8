# PostgreSQL, Redis, an S3 store and Temporal from conda-forge, for the chart's `trial.enabled`.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
ARG PACKAGES="postgresql=18 redis-server seaweedfs temporalio-cli"
# Python leaves without shutting down, since rattler's threads can crash it while it does.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv tini \
    && python3 -m venv /tmp/installer \
    && /tmp/installer/bin/pip install --no-cache-dir 'py-rattler>=0.30,<0.31' \
    && RATTLER_CACHE_DIR=/tmp/cache /tmp/installer/bin/python -c 'import asyncio, os, rattler; \
records = asyncio.run(rattler.solve(["conda-forge"], os.environ["PACKAGES"].split(), \
virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install(records, "/opt/trial", show_progress=False)); os._exit(0)' \
    && rm -rf /tmp/* /root/.cache /var/lib/apt/lists/* /opt/trial/include \
    && useradd --uid 1000 overnight
ENV PATH=$PATH:/opt/trial/bin
USER 1000:1000
ENTRYPOINT ["tini", "--"]
