"""The only code that runs inside an environment.

It needs the standard library and what the lock holds, runs on Python 3.6 and later, and imports itself relatively,
because an environment loads it under another name and never sees the rest of `repro`.
"""
