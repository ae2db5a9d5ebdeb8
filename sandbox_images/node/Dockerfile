# Node.js and npm, on top of Python, which building a native module needs.
ARG BASE=overnight-sandbox-python
ARG NODE=node:22-bookworm-slim
FROM ${NODE} AS node
FROM ${BASE}
COPY --from=node /usr/local/ /usr/local/
# The official image's Yarn links lead outside /usr/local. Set-up installs the package manager that a repository names.
RUN rm -f /usr/local/bin/yarn /usr/local/bin/yarnpkg && node --version && npm --version
