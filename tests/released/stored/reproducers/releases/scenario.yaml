name: spin
description: Fails from 1.3 on.
script: project/check.py
python: '@MINOR@'
packages:
  - gear
env:
  GREETING: hello
timeout: 300.0
expect:
  type: ValueError
  message: the spindle is bent
bisect:
  package: demo
  good: '1.2'
  bad: '1.3'
project: project
