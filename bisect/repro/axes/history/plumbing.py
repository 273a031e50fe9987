"""The former name of `repro.git.calls`."""

from repro.git.calls import GitFailed as GitFailed
