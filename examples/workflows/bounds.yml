# Every week, runs the tests at the lowest release that each requirement allows. A false floor fails the job.
name: Floors

on:
  schedule:
    - cron: "17 5 * * 3"
  workflow_dispatch:

permissions: {}

concurrency:
  group: floors

jobs:
  bounds:
    name: Check the floors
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
          mode: bounds
          command: pytest -q
          comment: false
          time-budget: 100m

      - name: Offer the true floors as a patch
        if: ${{ !cancelled() && steps.repro.outputs.patch != '' }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: repro-patch
          path: ${{ steps.repro.outputs.patch }}
