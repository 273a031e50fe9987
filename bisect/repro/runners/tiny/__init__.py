"""The files behind `--tiny`: what the hub gives of a model, and the stand-ins in the cache."""
