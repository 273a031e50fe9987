"""Starts the probe in every Python process of a trial."""

import os

if os.environ.get("REPRO_CONTAINED"):
    __import__("_repro_payload.uncompiled").uncompiled.watch()
if os.environ.get("REPRO_NOTES"):
    __import__("_repro_payload.probe").probe.start()
