name: spin
description: Fails from 1.3 on.
script: check.py
python: "@MINOR@"
packages: [gear]
env: {GREETING: hello}
timeout: 5m
expect: "ValueError: the spindle is bent"
bisect: {package: demo, good: 1.0, bad: 1.5}
matrix: {demo: [1.0, 1.5, 1.4]}
