"""The built-in workload: builds a model, spreads it over ranks or devices, trains it for a few steps and checks it."""
