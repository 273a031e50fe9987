"""Makes the payload importable inside an environment, without the rest of `repro`. This folder is on PYTHONPATH."""

import os

__path__ = [os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]
