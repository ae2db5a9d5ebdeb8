# Chromium and a `screenshot` command, so that an agent can look at a web app.
ARG BASE=overnight-sandbox-node
FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium fonts-liberation fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/* \
    # The sandbox is the boundary. Chromium's own needs privileges that a sandbox does not have.
    && echo 'export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"' > /etc/chromium.d/no-sandbox
COPY screenshot /usr/local/bin/
ENV CHROME_BIN=/usr/bin/chromium PUPPETEER_EXECUTABLE_PATH=/usr/bin/chromium PUPPETEER_SKIP_DOWNLOAD=true
