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
  good: '1.0'
  bad: '1.5'
project: project
