# Python, with the headers that building a package needs.
ARG BASE=overnight-sandbox-base
FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends python-is-python3 python3 python3-dev python3-pip python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    # The system's packages are read-only in a sandbox, so `pip install` can only go to the home, where it harms nothing.
    && rm -f /usr/lib/python3*/EXTERNALLY-MANAGED
