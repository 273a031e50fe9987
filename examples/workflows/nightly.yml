# Tests the newest releases every night. When they fail, the job's summary names the release and the commit.
name: Newest releases

on:
  schedule:
    - cron: "23 4 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: newest-releases

jobs:
  newest:
    name: Test the newest releases
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      # Or `poetry update --lock`, `pipenv lock`, or `uv pip compile --upgrade requirements.in -o requirements.txt`.
      - name: Move the lock file to the newest releases
        run: pipx run uv lock --upgrade

      # Put this Action's repository here, and pin it to a commit.
      - uses: OWNER/repro@main # zizmor: ignore[unpinned-uses]
        with:
          command: pytest -q
          base: HEAD
          commits: true
          comment: false
          time-budget: 100m
