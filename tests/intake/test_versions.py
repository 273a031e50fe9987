import pytest

from repro.intake.draft import from_report
from tests.intake.drafting import drafted

SAME_ENVIRONMENT = {
    "transformers-cli env": """
        - `transformers` version: 4.31.0
        - Platform: Linux-5.4.0-x86_64-with-glibc2.31
        - Python version: 3.9.17
        - PyTorch version (GPU?): 2.0.1+cu117 (True)
        - Tensorflow version (GPU?): 2.12.0 (False)
        - Using distributed or parallel set-up in script?: <fill in>
    """,
    "transformers env, from the browser": """
        • transformers version:\u00a04.31.0
        • Python version: 3.9.17
        • DeepSpeed version: not installed
        • PyTorch version (accelerator?): 2.0.1 (NA)
    """,
    "quoted, in bold": """
        > * **Transformers version:** 4.31.0
        > * **Python version**: Python 3.9.17
        > * **Torch version** : v2.0.1
    """,
    "collect_env": """
        It breaks with transformers 4.31.0.
        ```
        PyTorch version: 2.0.1+cu117
        CUDA used to build PyTorch: 11.7
        GCC version: (Ubuntu 9.4.0-1ubuntu1~20.04.1) 9.4.0
        Python version: 3.9.17 | packaged by conda-forge | (main) [GCC 12.3.0] (64-bit runtime)
        CUDA runtime version: Could not collect
        [pip3] torch==2.0.1+cu117
        [conda] torch      2.0.1+cu117      pypi_0    pypi
        ```
    """,
    "pip freeze": """
        Python 3.9.17
        ```
        certifi @ file:///build/certifi_1690/work
        -e git+https://example.org/tool.git@abc#egg=tool
        torch==2.0.1
        transformers==4.31.0
        ```
    """,
    "pip list": """
        Seen on python3.9, that is Python 3.9.17.

        Package      Version Editable project location
        ------------ ------- -------------------------
        torch        2.0.1
        transformers 4.31.0  /src/transformers
    """,
    "conda list": """
        # Name          Version   Build                    Channel
        python          3.9.17    h955ad1f_0
        pytorch         2.0.1     py3.9_cuda11.7_cudnn8_0  pytorch
        transformers    4.31.0    pypi_0                   pypi
    """,
    "conda env export": """
        dependencies:
          - python=3.9.17=h955ad1f_0
          - pytorch=2.0.1=py3.9_cpu_0
          - pip:
            - transformers==4.31.0
    """,
    "a table": """
        | library | version |
        |---|---|
        | Python | 3.9.17 |
        | torch | 2.0.1 |
        | transformers | 4.31.0 |
    """,
    "pip's output": """
        Python: 3.9.17
        Name: transformers
        Version: 4.31.0
        Successfully installed filelock-3.12.2 torch-2.0.1
    """,
    "a sentence": "On Ubuntu 22.04 with CUDA 11.7, Python 3.9, PyTorch 2.0.1 and version 4.31.0 of transformers.",
}


@pytest.mark.parametrize("form", SAME_ENVIRONMENT)
def test_every_form_of_an_environment_gives_the_same_versions(form):
    result = drafted(SAME_ENVIRONMENT[form])
    assert (result.scenario.python, result.scenario.packages) == ("3.9", ("torch==2.0.1",))
    assert result.ends == ("transformers", None, "4.31.0")


@pytest.mark.parametrize(
    ("sentence", "good"),
    [
        ("This works in 4.28.1.", "4.28.1"),
        ("With v4.28.1 there are no errors.", "4.28.1"),
        ("transformers==4.28.1 doesn't have this problem.", "4.28.1"),
        ("It crashes on 4.31.0 but was fine on 4.28.1.", "4.28.1"),
        ("It fails with 4.31.0 but not with 4.28.1.", "4.28.1"),
        ("Fails in 4.31.0, works in 4.28.1", "4.28.1"),
        ("The crash began when I upgraded from 4.28.1 to 4.31.0.", "4.28.1"),
        ("Rolling back to transformers 4.28.1 makes the error go away.", "4.28.1"),
        ("I downgraded transformers from 4.31.0 to 4.28.1.", "4.28.1"),
        ("Both 4.27.0 and 4.28.1 work.", "4.28.1"),
        ("Last known good version: 4.28.1", "4.28.1"),
        ("It works on 4.28.x.", "4.28.0"),
        ("It worked before 4.29.", "4.28.3"),
        ("Anything with transformers>4.28.1 is broken.", "4.28.1"),
        ("Working environment:\n```\ntransformers==4.28.1\n```", "4.28.1"),
        ("I got around this with transformers==4.28.1.", "4.28.1"),
        ("Install transformers==4.28.1 as a workaround.", "4.28.1"),
        ("Downgrading to 4.28.1 did not help.", None),
        ("I downgraded to 4.28.1, but the error is still there.", None),
        ("I went back to 4.28.1. It didn't help.", None),
        ("Not sure if it works on 4.28.1.", None),
        ("The results cannot be reproduced with 4.28.1.", None),
        ("It doesn't work on 4.28.1 either.", None),
        ("Does it work on 4.28.1?", None),
        ("It should work on 4.28.1.", None),
        ("It works with CUDA 4.28.", None),
        ("Training works until the loss reaches 4.28.", None),
        ("<!-- for example: works in 4.28.1 -->", None),
    ],
)
def test_only_a_version_that_is_said_to_work_becomes_the_good_end(sentence, good):
    assert drafted(f"A crash\n- `transformers` version: 4.31.0\n\n{sentence}").ends == ("transformers", good, "4.31.0")


def test_the_subject_is_the_package_whose_change_helps():
    result = drafted("transformers: 4.31.0\ntorch: 2.1.0\n\nGoing back to torch 2.0.1 fixes it.")
    assert result.ends == ("torch", "2.0.1", "2.1.0")
    assert result.scenario.packages == ("transformers==4.31.0",)


def test_a_newer_version_that_works_makes_it_a_search_for_the_fix():
    result = drafted("torch version: 2.0.1\n\nUpgrading to torch 2.2.0 solved the problem.")
    assert result.ends == ("torch", "2.2.0", "2.0.1")
    assert "the search is for the fix" in result.draft.scenario


def test_builds_that_no_index_has_are_mapped_to_releases_and_the_comment_says_so():
    result = drafted("""
        - `transformers` version: 4.45.0.dev0
        - Accelerate version: 0.35.0.dev0
        - PyTorch version (GPU?): 1.12.0+cu113 (True)
    """)
    assert result.scenario.packages == ("torch==1.12.0", "accelerate==1.0.0")
    assert result.scenario.bisect.bad == "4.45.0"
    for written in ("4.45.0.dev0 is a development", "0.35.0.dev0 is a development", "1.12.0+cu113 is a build"):
        assert written in result.draft.scenario


def test_without_an_index_the_draft_says_that_versions_are_unchecked():
    scenario = from_report("torch version: 2.1.0a0+git1234", "s.py", lambda _: None).scenario
    assert 'bad: "2.1.0"' in scenario
    assert "The index was not asked" in scenario


def test_a_long_list_gives_only_the_packages_that_the_job_uses_and_none_that_would_block_the_search():
    result = drafted("""
        transformers version: 4.31.0
        ```
        black==23.1.0
        pandas==1.5.3
        peft==0.5.0
        tokenizers==0.13.3
        huggingface-hub==1.2.0
        ```
        ```python
        import peft, transformers
        ```
    """)
    assert result.scenario.packages == ("peft==0.5.0",)


def test_an_unknown_import_is_marked_and_never_installed():
    result = drafted("import sklearn\nimport my_loader\nmy_loader.go()\n\nI have scikit-learn 1.3.0.")
    assert result.ends == ("scikit-learn", None, "1.3.0")
    assert result.scenario.packages == ()
    assert result.is_marked("MISSING", "my-loader")


def test_what_is_missing_or_ambiguous_is_marked():
    result = drafted("torch: 2.1.0\nTransformers: 4.30.0 and 4.31.0\nIt was fine with torch 2.0.1.")
    assert result.scenario.python is None
    assert result.is_marked("MISSING", "Python")
    assert result.is_marked("AMBIGUOUS", "4.31.0")


def test_each_value_quotes_its_line():
    scenario = drafted("A crash\n\nPython version: 3.8.10\ntorch==2.1.0").draft.scenario
    assert 'python: "3.8"  # line 3: Python version: 3.8.10\n' in scenario
    assert 'bad: "2.1.0"  # line 4: torch==2.1.0\n' in scenario
