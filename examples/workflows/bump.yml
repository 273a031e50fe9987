# Tests every pull request that changes dependencies, and says which package broke it.
name: Bump

on:
  pull_request:
    paths: ["**/*requirements*", "**/requirements/*", "**/*constraints*", "**/*.lock", "**/pylock*", "**/pyproject.toml", "**/setup.*"]
  # A cache that a pull request saves serves only that pull request. One from the default branch serves them all.
  push:
    branches: [main]
    paths: ["**/*requirements*", "**/requirements/*", "**/*constraints*", "**/*.lock", "**/pylock*", "**/pyproject.toml", "**/setup.*"]

permissions: {}

concurrency:
  group: bump-${{ github.ref }}
  cancel-in-progress: true

jobs:
  bump:
    name: Find what the bump breaks
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      pull-requests: write # For the comment. A fork's token stays read-only: see bump-comment.yml.
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      # Put this Action's repository here, and pin it to a commit.
      - uses: OWNER/repro@main # zizmor: ignore[unpinned-uses]
        id: repro
        with:
          command: pytest -q
          time-budget: 30m

      # Only bump-comment.yml needs this.
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() && steps.repro.outputs.result != '' }}
        with:
          name: repro-result
          path: ${{ steps.repro.outputs.result }}
          retention-days: 7

      # Download it, then `git apply safe.patch` on the pull request's branch.
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() && steps.repro.outputs.patch != '' }}
        with:
          name: repro-patch
          path: ${{ steps.repro.outputs.patch }}
          retention-days: 7
