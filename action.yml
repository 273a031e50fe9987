name: repro bump
description: Tells a dependency bump which package, release and commit broke it, and what is safe to merge.
branding:
  icon: git-commit
  color: purple

inputs:
  mode:
    description: bump tests a change of dependencies, upgrade lists every break ahead, and bounds checks the floors.
    default: bump
  packages:
    description: For upgrade and bounds, the only packages to upgrade or to check. By default all.
  latest:
    description: Whether upgrade goes beyond the caps that the project declares.
    default: "false"
  command:
    description: The project's test command, such as `pytest -q`. By default its evident one, which the report names.
  script:
    description: A Python file to run in place of a command.
  scenarios:
    description: Scenario files or patterns to run in place of a command, one per line.
  directory:
    description: The project's folder. Other paths are relative to it.
    default: .
  files:
    description: The dependency files, one per line. By default they follow from what changed.
  base:
    description: The ref that holds the old state. By default the base of the pull request, merge group or push.
  groups:
    description: Dependency groups to install. By default the project's default groups and those for tests.
  extras:
    description: Extras to install. By default those for tests.
  with:
    description: Further requirements for both states, one per line.
  env:
    description: Variables for the trials, as NAME=VALUE, one per line.
  pass-env:
    description: Names of the job's variables that a container receives too.
  network:
    description: Whether a container has the network. Local trials always do.
    default: "false"
  python:
    description: The Python version. By default the one that the project's files name.
  runner:
    description: auto, local or docker. By default auto. A container keeps trials away from the rest of the job.
  timeout:
    description: How long one trial may take, such as 10m.
  time-budget:
    description: After this long, the range so far is reported.
    default: 30m
  commits:
    description: Whether to go on to each culprit's commit.
    default: "false"
  repositories:
    description: Repositories for `commits`, as PACKAGE=URL, one per line. By default those that the packages name.
  why:
    description: Whether to go on to the function that broke it, and prove it.
    default: "false"
  shrink:
    description: Whether to cut the failing test or script down to a few lines for the report, in at most 5 minutes.
    default: "false"
  comment:
    description: true, false, or on-failure, which edits an existing comment but starts none for a bump that passes.
    default: "true"
  name:
    description: Tells this job's comment and cache from those of other jobs. By default the directory.
  fail:
    description: Whether the step fails when the status is found or inconclusive.
    default: "true"
  cache:
    description: Whether to keep installed packages between runs.
    default: "true"
  cache-size:
    description: The most that is kept.
    default: 4g
  result:
    description: The result.json of another workflow's run. Nothing is run, and only the comment is posted.
  token:
    description: Fetches the base and posts the comment. Code under test does not get it.
    default: ${{ github.token }}

outputs:
  status:
    description: passed, found, preexisting or inconclusive.
    value: ${{ steps.run.outputs.status || steps.prepare.outputs.status }}
  culprits:
    description: A JSON list of objects with package, from, to, last_good, first_bad and group.
    value: ${{ steps.run.outputs.culprits || steps.prepare.outputs.culprits }}
  breaks:
    description: A JSON list of objects with package, last_good, first_bad and tests.
    value: ${{ steps.run.outputs.breaks || steps.prepare.outputs.breaks }}
  bounds:
    description: For bounds, a JSON list of objects with package, declared and lowest_passing.
    value: ${{ steps.run.outputs.bounds || steps.prepare.outputs.bounds }}
  report:
    description: The path of the report in Markdown.
    value: ${{ steps.run.outputs.report || steps.prepare.outputs.report }}
  result:
    description: The path of the result in JSON.
    value: ${{ steps.run.outputs.result || steps.prepare.outputs.result }}
  patch:
    description: The path of a patch with what `--write` would change, for `git apply`. Empty if there is none.
    value: ${{ steps.run.outputs.patch }}

# Every step starts outside the checkout and runs Python with -I, so no file of the pull request is imported, or read
# as an installer's settings, by a step that has the token.
runs:
  using: composite
  steps:
    - id: install
      name: Install repro
      shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        home="$(mktemp -d "$RUNNER_TEMP/repro-action-XXXXXX")"
        python3 -I -m pip install --quiet --disable-pip-version-check --target "$home/uv" 'uv>=0.13.15,<0.14'
        "$home/uv/bin/uv" venv --quiet --no-project --python '>=3.11' "$home/venv"
        "$home/uv/bin/uv" pip install --quiet --link-mode copy --python "$home/venv/bin/python" "$GITHUB_ACTION_PATH"
        echo "python=$home/venv/bin/python" >> "$GITHUB_OUTPUT"

    - id: prepare
      name: Fetch the base
      if: inputs.result == ''
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        REPRO_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_FAIL: ${{ inputs.fail }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_PACKAGES: ${{ inputs.packages }}
        INPUT_LATEST: ${{ inputs.latest }}
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_SCRIPT: ${{ inputs.script }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_DIRECTORY: ${{ inputs.directory }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_GROUPS: ${{ inputs.groups }}
        INPUT_EXTRAS: ${{ inputs.extras }}
        INPUT_WITH: ${{ inputs.with }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
        INPUT_NETWORK: ${{ inputs.network }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_TIME_BUDGET: ${{ inputs.time-budget }}
        INPUT_COMMITS: ${{ inputs.commits }}
        INPUT_WHY: ${{ inputs.why }}
        INPUT_SHRINK: ${{ inputs.shrink }}
        INPUT_REPOSITORIES: ${{ inputs.repositories }}
        INPUT_CACHE_SIZE: ${{ inputs.cache-size }}
      run: exec "$REPRO_PYTHON" -I -m repro.github prepare

    - id: restore
      name: Restore the layers
      if: inputs.result == '' && inputs.cache == 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/repro-cache/layers
        key: ${{ steps.prepare.outputs.cache-key }}
        restore-keys: ${{ steps.prepare.outputs.cache-key }}-

    # `exec` leaves no shell behind whose variables a trial could read.
    - id: run
      name: Search
      if: inputs.result == ''
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        REPRO_PYTHON: ${{ steps.install.outputs.python }}
        REPRO_BASE: ${{ steps.prepare.outputs.base }}
        REPRO_CARRIERS: ${{ steps.prepare.outputs.carriers }}
        REPRO_CACHE_DIR: ${{ runner.temp }}/repro-cache
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_PACKAGES: ${{ inputs.packages }}
        INPUT_LATEST: ${{ inputs.latest }}
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_SCRIPT: ${{ inputs.script }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_DIRECTORY: ${{ inputs.directory }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_GROUPS: ${{ inputs.groups }}
        INPUT_EXTRAS: ${{ inputs.extras }}
        INPUT_WITH: ${{ inputs.with }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
        INPUT_NETWORK: ${{ inputs.network }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_TIME_BUDGET: ${{ inputs.time-budget }}
        INPUT_COMMITS: ${{ inputs.commits }}
        INPUT_WHY: ${{ inputs.why }}
        INPUT_SHRINK: ${{ inputs.shrink }}
        INPUT_REPOSITORIES: ${{ inputs.repositories }}
        INPUT_CACHE_SIZE: ${{ inputs.cache-size }}
      run: exec "$REPRO_PYTHON" -I -m repro.github run

    - id: comment
      name: Comment
      if: inputs.comment != 'false'
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        REPRO_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_RESULT: ${{ inputs.result || steps.run.outputs.result }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_DIRECTORY: ${{ inputs.directory }}
      run: exec "$REPRO_PYTHON" -I -m repro.github comment

    - id: save
      name: Save the layers
      if: >-
        inputs.cache == 'true' && steps.run.outputs.layers != '' &&
        !endsWith(steps.restore.outputs.cache-matched-key, steps.run.outputs.layers)
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/repro-cache/layers
        key: ${{ steps.prepare.outputs.cache-key }}-${{ steps.run.outputs.layers }}

    - id: conclude
      name: Conclude
      if: inputs.result == ''
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        REPRO_PYTHON: ${{ steps.install.outputs.python }}
        REPRO_STATUS: ${{ steps.run.outputs.status }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_FAIL: ${{ inputs.fail }}
      run: exec "$REPRO_PYTHON" -I -m repro.github conclude
