# The scheduler's and the workers' image. Its Python must have the same minor version as the client's.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
COPY pyproject.toml README.md LICENSE /source/
COPY bisect /source/bisect
COPY images /source/images
COPY scenarios /source/scenarios
RUN python3 -m venv /opt/repro \
 && /opt/repro/bin/pip install --no-cache-dir '/source[cluster]' \
 && useradd --create-home worker \
 && install -d -o worker /cache
# Both caches are on one volume, so that layers are hard links and not copies.
ENV PATH=/opt/repro/bin:$PATH REPRO_CACHE_DIR=/cache/repro UV_CACHE_DIR=/cache/uv HF_HOME=/cache/hub
USER worker
WORKDIR /home/worker
