script: check.py
python: "@MINOR@"
packages: demo==1.0
