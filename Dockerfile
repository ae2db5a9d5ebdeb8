# The platform: API, worker, egress proxy, and the kit that turns any image into a sandbox.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git openssh-client python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home overnight
ENV PATH=/opt/overnight/venv/bin:$PATH OVERNIGHT_HOME=/home/overnight/state
WORKDIR /opt/overnight/source

# The libraries come first, since they change less often than the code.
COPY pyproject.toml constraints.txt ./
# `weights` makes a trainer's image. Transformers needs an older `tokenizers` than the one that is pinned.
ARG EXTRA=
RUN python3 -m venv /opt/overnight/venv \
    && { [ -z "$EXTRA" ] || sed -i /^tokenizers==/d constraints.txt; } \
    && pip install --no-cache-dir uv \
    && uv pip install --no-cache --native-tls --compile-bytecode --python /opt/overnight/venv \
        --constraint constraints.txt --requirement pyproject.toml ${EXTRA:+--extra "$EXTRA"} \
    && pip uninstall --yes uv
COPY . ./
# This builds the dashboard, unless the checkout's is up to date. Node.js and its packages are gone before the layer ends.
RUN OVERNIGHT_CACHE=/tmp/build npm_config_cache=/tmp/build/npm NODE_DISABLE_COMPILE_CACHE=1 \
        pip install --no-cache-dir --no-deps . \
    && rm -rf /tmp/build web \
    && python -m overnight.sandbox.containers.kit /opt/overnight/kit

USER 1000:1000
WORKDIR /home/overnight
ENTRYPOINT ["tini", "--", "overnight"]
