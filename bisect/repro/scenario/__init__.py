"""What to run: the models, and reading them from YAML."""
