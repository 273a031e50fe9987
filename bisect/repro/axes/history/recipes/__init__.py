"""Works out what a pure-Python commit's wheel would hold, from its packaging files and without a build.

Each reader knows a list of options. Any other option raises NeedsBuild, so that the backend decides and nothing is
guessed.
"""
