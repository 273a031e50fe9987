# yaml-language-server: $schema=scenario.schema.json
# The trouble of nccl_shm.yaml without GPUs: two ranks fit in a container's /dev/shm, and four do not.
# Each rank's DataLoader worker hands over a batch of 24 MB through it.
name: nccl_shm_cpu
model: {type: vit, task: classification, config: {image_size: 256, patch_size: 64}}
strategy: ddp
backend: gloo
world_size: 4
batch_size: 32
dataloader: {workers: 1}
shm_size: 64m  # Docker's default
python: "3.10"
packages: [torch==1.13.1, transformers==4.26.1]
bisect: {setting: shm_size}
matrix:
  world_size: [2, 4]
