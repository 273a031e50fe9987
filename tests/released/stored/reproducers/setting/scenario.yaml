name: plain
script: project/check.py
world_size: 3
python: '@MINOR@'
packages:
  - demo==1.0
project: project
bisect:
  setting: world_size
  good: '2'
  bad: '3'
