# yaml-language-server: $schema=scenario.schema.json
# In a container, NCCL starts on two GPUs but fails on four with "unhandled system error".
# It needs four GPUs without peer-to-peer access, such as T4s. nccl_shm_cpu.yaml needs none.
name: nccl_shm
model: {type: roberta, task: classification, config: {num_labels: 1}}
strategy: ddp
backend: nccl
world_size: 4
autocast: fp16
shm_size: 64m  # Docker's default
env: {NCCL_DEBUG: WARN}  # without it, NCCL does not say which call failed
python: "3.7"
packages: [torch==1.7.0, transformers==4.3.2]
bisect: {setting: shm_size}
matrix:
  world_size: [2, 4]
