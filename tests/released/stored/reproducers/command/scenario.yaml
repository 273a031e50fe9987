name: python
command:
  - python
  - check.py
python: '@MINOR@'
project: project
bisect:
  package: demo
  good: '1.2'
  bad: '1.3'
