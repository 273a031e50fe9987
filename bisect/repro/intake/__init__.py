"""A bug report's text into a scenario.

    source -> lines -> code, failure, versions, settings, model -> draft -> YAML

Every step gives facts, each with the line that states it. `draft` chooses among them and marks what is missing.
"""
