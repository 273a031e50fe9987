name: loss
script: project/loss.py
python: '@MINOR@'
metric:
  name: loss
bisect:
  package: demo
  good: '1.2'
  bad: '1.3'
project: project
