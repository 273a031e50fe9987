"""Puts a lock's packages ahead of those of a user's image.

A program of the image, such as `pytest`, starts the image's own Python and not the lock's environment. It must see the
lock too.
"""

import os
import site
import sys


def lay() -> None:
    minor, *folders = os.environ["REPRO_IMAGE_PACKAGES"].split(":")
    # Another Python cannot load these, and an environment that the trial has made is meant to be its own.
    if minor != "{}.{}".format(*sys.version_info) or sys.prefix.startswith(("/tmp/", "/var/tmp/")):
        return
    first = next((nth for nth, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path))
    later = sys.path[first:]
    sys.path[first:] = [path for path in later if path.startswith(os.environ["REPRO_CONTAINED"])]
    for folder in filter(None, (os.environ.get("REPRO_SITE_PACKAGES"), *folders)):
        if folder in later:  # Its .pth files have run.
            sys.path += [folder] * (folder not in sys.path)
        else:
            site.addsitedir(folder)
    sys.path += [path for path in later if path not in sys.path]
