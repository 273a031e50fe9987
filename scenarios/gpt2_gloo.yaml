# yaml-language-server: $schema=scenario.schema.json
# Wrapping GPT-2 in DistributedDataParallel on the gloo backend crashes after a transformers upgrade.
name: gpt2_gloo
model: {type: gpt2, task: causal-lm}  # tiny, random and seeded; `model: NAME_OR_PATH` loads real weights
strategy: ddp
backend: gloo
world_size: 2
precision: fp32
python: "3.10"
packages: [torch==1.13.1]
bisect: {package: transformers, good: 4.20.0, bad: 4.27.4}
