script: loss.py
metric: loss
python: "@MINOR@"
bisect: {package: demo, good: 1.0, bad: 1.5}
