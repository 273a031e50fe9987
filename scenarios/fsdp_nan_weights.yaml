# yaml-language-server: $schema=scenario.schema.json
# With FSDP's cpu_ram_efficient_loading, from_pretrained leaves every rank but the first with uninitialised weights.
name: fsdp_nan_weights
model: {type: t5, architecture: T5EncoderModel, reload: true}
strategy: fsdp
strategy_options: {sync_module_states: true}
backend: gloo
world_size: 2
emulate_devices: true  # this torch's FSDP needs streams, which its CPU device lacks
env:  # what `accelerate launch` sets for that option
  ACCELERATE_USE_FSDP: "true"
  FSDP_CPU_RAM_EFFICIENT_LOADING: "true"
checks: [finite]
python: "3.10"
packages: [torch==2.1.2, numpy<2]
bisect: {package: transformers, good: 4.28.0, bad: 4.36.2}
