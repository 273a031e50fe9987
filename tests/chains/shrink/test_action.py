import pytest

from tests.chains.shrink.toy import LIBRARY
from tests.command_line import OWN_PYTHON
from tests.github.test_action import job_for


@pytest.mark.slow
def test_the_actions_comment_shows_the_shrunk_code(tmp_path, index, index_variables):
    for version in ("1.0", "2.0"):
        index.add("shrinkee", version, LIBRARY)
    script = "import shrinkee\nfor name in ['b-c']:\n    print(shrinkee.parse(name))\n"
    files = {"requirements.txt": "shrinkee==1.0\n", "check.py": script, ".python-version": OWN_PYTHON}
    with job_for(tmp_path, files, {"requirements.txt": "shrinkee==2.0\n"}, index_variables) as job:
        run = job.run(script="check.py", shrink="true", cache="false")
        assert '```python\nimport shrinkee\n\nshrinkee.parse("b-c")\n```' in job.github.comments[0]["body"], run.log
        assert not list(job.workspace.glob("*shrunk*"))
