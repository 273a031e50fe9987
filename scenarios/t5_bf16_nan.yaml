# yaml-language-server: $schema=scenario.schema.json
# T5 gives NaN under bf16 autocast with DataParallel on two devices, but not on one device or with DDP.
# `repro bisect` searches the number of devices, and `repro matrix` crosses it with the strategy.
name: t5_bf16_nan
model:
  type: t5
  task: seq2seq
  scale: {"*.DenseReluDense.wo.weight": 100000}  # outputs beyond fp16's 65504, standing in for t5-large's
strategy: data_parallel
world_size: 2
device: cuda
emulate_devices: true  # only where there are too few GPUs
autocast: bf16
checks: [finite]
python: "3.8"
packages: [torch==1.12.0, transformers==4.20.1]
bisect: {setting: world_size, good: 1, bad: 2}
matrix:
  strategy: [data_parallel, ddp]
  world_size: [1, 2]
