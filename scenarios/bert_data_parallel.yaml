# yaml-language-server: $schema=scenario.schema.json
# BERT raises StopIteration under DataParallel after a torch upgrade.
# To find the transformers release that fixes it:
#   repro bisect bert_data_parallel.yaml --with torch==1.5.0 --package transformers --bad 2.8.0 --good 2.11.0
name: bert_data_parallel
model: {type: bert, task: encoder}
strategy: data_parallel
world_size: 2
emulate_devices: true  # only where there are fewer than two GPUs
python: "3.8"
packages: [transformers==2.8.0]
expect: StopIteration
bisect: {package: torch, good: 1.4.0, bad: 1.5.0}
