# Posts the comment for bump.yml where that workflow's token is read-only, as it is for forks.
name: Bump comment

# This checks out nothing and runs nothing of the pull request. The result is read as data, and shown as text.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [Bump]
    types: [completed]

permissions: {}

concurrency:
  group: bump-comment-${{ github.event.workflow_run.head_sha }}

jobs:
  comment:
    name: Comment
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      actions: read # For the first workflow's artifact.
      pull-requests: write # For the comment.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: repro-result
          path: ${{ runner.temp }}/repro-result
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}

      # Put this Action's repository here, and pin it to a commit.
      - uses: OWNER/repro@main # zizmor: ignore[unpinned-uses]
        with:
          result: ${{ runner.temp }}/repro-result/result.json
