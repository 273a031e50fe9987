"""A report as it was pasted, into what triage can try: programs, and suspects with their versions.

Nothing here decides what the report means. Each step offers candidates in order, and trials choose among them.
"""
