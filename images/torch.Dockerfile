# The heavy layer: torch and its GPU libraries, which every lock with that build of torch shares.
ARG BASE
FROM ${BASE}
COPY repro /repro
# Some packages ship files that are not valid for this Python, and that nothing imports.
RUN python3 -m compileall -qq -j 0 /repro/layers || true
