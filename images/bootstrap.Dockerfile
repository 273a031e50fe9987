# A base without a registry: conda-forge's Python on the Debian that `repro images bootstrap` installed.
ARG BASE
FROM ${BASE}
COPY python /opt/python
ENV PATH=/opt/python/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
# Trials cannot write bytecode here, and would compile the standard library again at every start.
RUN python3 -m compileall -q -j 0 -x '/tests?/' /opt/python/lib/python3.*[0-9]/
CMD ["python3"]
