# yaml-language-server: $schema=scenario.schema.json
# Llama's outputs change silently under bf16 autocast on long inputs. Nothing crashes.
name: llama_rope_drift
model:
  type: llama
  task: causal-lm
  config: {attn_implementation: eager}  # the same attention code in every release
autocast: bf16
sequence_length: 1024
batch_size: 1
steps: 0
checks: [outputs_match]
python: "3.10"
packages: [torch==2.1.2, numpy<2]
bisect: {package: transformers, good: 4.34.0, bad: 4.38.1}
