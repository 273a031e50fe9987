# The declared images: Python x torch x transformers x device. `repro images lock` writes each row's file in locks/.
machine: x86_64
rows:
  # The environments of the reports behind the shipped scenarios.
  bert_data_parallel:
    python: "3.6"
    packages: [torch==1.5.0, transformers==2.8.0]
    devices: [cpu, cuda]
  nccl_shm:
    python: "3.7"
    packages: [torch==1.7.0, transformers==4.3.2]
    devices: [cpu, cuda]
  t5_bf16_nan:
    python: "3.8"
    packages: [torch==1.12.0, transformers==4.20.1]
    devices: [cpu, cuda]
  gpt2_gloo:
    python: "3.10"
    packages: [torch==1.13.1, transformers==4.27.4]
    devices: [cpu, cuda]
  # That report ran development versions. These are the nearest releases.
  fsdp_nan_weights:
    python: "3.9"
    packages: [torch==2.4.0, transformers==4.45.0, accelerate==0.34.2]
    devices: [cpu, cuda]
  # `repro images lock --upgrade latest` moves this row to the newest releases.
  latest:
    python: "3.13"
    packages: [torch, transformers, accelerate]
    devices: [cpu, cuda]
