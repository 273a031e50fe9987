"""Works out what a pure-Python commit's wheel would hold, from setuptools' files and without a build.

Every other backend is run itself. setuptools is too slow for that: it takes 7 s of CPU for a commit of transformers,
and this takes 0.25 s. Any option that is not known here raises NeedsBuild, so that nothing is guessed.
"""
