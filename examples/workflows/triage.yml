# When a maintainer labels an issue `triage`, runs its code and posts the answer as a comment.
name: Triage

on:
  issues:
    types: [labeled]

permissions: {}

concurrency:
  group: triage-${{ github.event.issue.number }}

jobs:
  # The report's code runs here, in a container with no network. This job has no permission, secret, checkout or cache.
  run:
    name: Run the report
    if: github.event.label.name == 'triage'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions: {}
    steps:
      # The event holds the text that the maintainer labelled, whatever its author edits later.
      - name: Save the report
        run: jq -r '"# \(.issue.title)\n\n\(.issue.body // "")"' "$GITHUB_EVENT_PATH" > report.md

      # Put repro's repository here, and pin it to a commit.
      - name: Install repro
        run: pipx install git+https://github.com/OWNER/repro@main

      # Status 1 is an answer too: the reply says what is missing. The log quotes the report, so it commands nothing.
      - name: Triage
        env:
          FILED: ${{ github.event.issue.created_at }}
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          repro triage report.md --date "$FILED" --thorough -o triage || test -f triage/reply.md

      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: triage
          path: triage
          retention-days: 30

  # The token is here, on another machine, which reads one file as text and runs nothing of the report.
  reply:
    name: Post the reply
    needs: run
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      issues: write # For the comment.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: triage
          path: ${{ runner.temp }}/triage

      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUE: ${{ github.event.issue.number }}
        run: gh issue comment "$ISSUE" --repo "$GITHUB_REPOSITORY" --body-file "$RUNNER_TEMP/triage/reply.md"
