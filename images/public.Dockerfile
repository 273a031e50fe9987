# A base from a registry: the public Python image, with the bytecode that it leaves out.
ARG BASE
FROM ${BASE}
RUN python3 -m compileall -q -j 0 -x '/tests?/|/site-packages/' "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')"
