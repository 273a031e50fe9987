# The top layer: the rest of a lock, and the virtual environment that links all its packages.
ARG BASE
FROM ${BASE}
COPY repro /repro
# Some packages ship files that are not valid for this Python, and that nothing imports.
RUN /repro/envs/image/bin/python -m compileall -qq -j 0 /repro/layers || true
ENV VIRTUAL_ENV=/repro/envs/image PATH=/repro/envs/image/bin:${PATH} LANG=C.UTF-8
CMD ["python"]
