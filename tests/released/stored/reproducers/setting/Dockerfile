# One image with both sides. README.md has the commands.
ARG BASE=python:@MINOR@-slim-bookworm
FROM $BASE
# For a mirror of the package index, give both.
ARG PIP_INDEX_URL
ARG UV_DEFAULT_INDEX
# uv is a binary, so the Python that installs it does not matter.
RUN python3 -m pip install --no-cache-dir --ignore-requires-python --target /opt/uv uv==0.13.15
ENV PATH=/opt/uv/bin:$PATH
WORKDIR /reproducer
COPY reproduce.sh good.txt bad.txt ./
# In one step, so that the sides share their common packages as hard links.
RUN export UV_CACHE_DIR=/tmp/uv-cache UV_LINK_MODE=hardlink \
 && sh reproduce.sh good --install-only \
 && sh reproduce.sh bad --install-only \
 && rm -rf /tmp/uv-cache
COPY . .
ENTRYPOINT ["sh", "reproduce.sh"]
CMD ["bad"]
