# A base without a registry: conda-forge's Python on the Debian that `repro images bootstrap` installed.
ARG BASE
FROM ${BASE}
COPY python /usr/local
