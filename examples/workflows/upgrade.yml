# Every week, lists each break between the project's dependencies and their newest releases in the job's summary.
name: Breaks ahead

on:
  schedule:
    - cron: "41 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: breaks-ahead

jobs:
  upgrade:
    name: List the breaks ahead
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      # Put this Action's repository here, and pin it to a commit.
      - id: repro
        uses: OWNER/repro@main # zizmor: ignore[unpinned-uses]
        with:
          mode: upgrade
          command: pytest -q
          latest: true
          fail: false # A break ahead is news, and no fault of today's code.
          comment: false
          time-budget: 100m

      - name: Offer the newest set that passes as a patch
        if: ${{ !cancelled() && steps.repro.outputs.patch != '' }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: repro-patch
          path: ${{ steps.repro.outputs.patch }}
