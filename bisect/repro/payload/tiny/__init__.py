"""`--tiny` inside a trial: tiny stand-ins for the hub's models, and the CPU for CUDA, under the user's own code."""
