# yaml-language-server: $schema=scenario.schema.json
# What to run. The built-in workload trains a tiny random model for a step.
model: {type: gpt2, task: causal-lm}
# Or run your own, in place of `model`. Status 0 passes and 125 skips.
# script: check.py
# command: [pytest, tests/test_model.py]

strategy: single  # or ddp, data_parallel, fsdp
# backend: gloo
# world_size: 2
precision: fp32  # or fp16, bf16

# The environment. What is not pinned is resolved as of the newest version named here.
# python: "3.10"
# packages: [torch==2.1.2]

# The failure to hunt. By default, whatever the bad end fails with.
# expect: "ValueError: a part of the message"

# What `repro bisect` searches. Without `good`, it walks back from `bad` to find a release that passes.
bisect:
  package: transformers
  # good: 4.30.0
  bad: latest
