"""Moving one thing, and naming a companion when it is the cause."""

import pytest

from tests.loopback_index import Index, Upload, wheel_files, zipped

USES = "import helper\ndef check(): helper.work()"
WORKS, BROKEN = "def work(): pass", "def work(): raise ValueError('helper is broken')"


@pytest.fixture
def bisect(repro):
    repro.write("check.py", "import widget\nwidget.check()\n")
    return lambda *flags: repro.json("bisect", "--script", "check.py", *flags)


def axes(result):
    return [(stage["axis"], stage["subject"]) for stage in result["stages"]]


def publish_helper(index, *codes, year=2021):
    for minor, code in enumerate(codes):
        index.add("helper", f"1.{minor}", code, date=f"{year}-{2 * minor + 1:02}-01")


def test_a_companion_that_a_release_lets_in_is_the_culprit(index, bisect):
    publish_helper(index, WORKS, WORKS, BROKEN, BROKEN)
    index.add("widget", "1.0", USES, requires=["helper==1.0"])
    index.add("widget", "1.1", USES, requires=["helper"])
    result = bisect("--package", "widget", "--good", "1.0")
    assert result["culprit"] == {"subject": "helper", "point": "1.2"}
    assert axes(result) == [("release", "widget"), ("package", "helper"), ("release", "helper")]


def test_a_companion_that_only_moved_along_is_cleared(index, bisect):
    publish_helper(index, WORKS, WORKS)
    index.add("widget", "1.0", USES, requires=["helper==1.0"])
    index.add("widget", "1.1", "def check(): raise KeyError('own')", requires=["helper"])
    result = bisect("--package", "widget", "--good", "1.0")
    assert result["culprit"] == {"subject": "widget", "point": "1.1"}
    assert {"name": "helper", "what": "version", "before": "1.0", "after": "1.1", "of": "package"} in result["changes"]


@pytest.mark.slow
def test_a_good_end_that_passes_only_as_of_its_own_date_points_to_the_companion(index, bisect):
    publish_helper(index, WORKS, BROKEN)
    index.add("bystander", "1.0", date="2020-01-01")
    index.add("bystander", "2.0", date="2021-06-01")
    index.add("widget", "1.0", USES, requires=["helper", "bystander"], date="2021-02-01")
    index.add("widget", "1.1", USES, requires=["helper", "bystander"], date="2021-09-01")
    assert bisect("--package", "widget", "--good", "1.0")["culprit"] == {"subject": "helper", "point": "1.1"}


@pytest.mark.slow
def test_a_failure_that_both_ends_show_only_today_is_a_remark_unless_it_is_expected(index, repro, bisect):
    index.add("helper", "1.0", WORKS, date="2020-01-01")
    index.add("helper", "2.0", BROKEN, date="2024-01-01")
    index.series("widget", [USES, USES], requires=["helper"])
    result = bisect("--package", "widget", "--good", "1.0")
    assert result["status"] == "not_reproduced" and "helper is broken" in str(result["evidence"])
    repro.write("s.yaml", "expect: helper is broken")
    assert bisect("s.yaml", "--package", "widget", "--good", "1.0")["culprit"] == {"subject": "helper", "point": "2.0"}


def test_a_point_that_fails_another_way_is_tried_as_of_its_own_date(index, bisect):
    index.add("helper", "1.0", "old = 1", date="2020-01-01")
    index.add("helper", "2.0", "", date="2023-01-01")
    old = "from helper import old\ndef check(): "
    index.series("widget", [f"{old}pass", f"{old}pass", f"{old}raise ValueError('hunted')"], requires=["helper"])
    index.add("widget", "2.0", "def check(): raise ValueError('hunted')", requires=["helper"], date="2023-06-01")
    assert bisect("--package", "widget", "--good", "1.0")["culprit"] == {"subject": "widget", "point": "1.2"}


def test_a_backport_and_what_it_forces_are_exempt_from_the_cutoff(index, bisect):
    index.add("helper", "1.0", WORKS, date="2020-01-01")
    index.add("helper", "1.1", WORKS, date="2023-01-01")
    index.add("widget", "1.0", USES, requires=["helper"], date="2021-01-01")
    index.add("widget", "1.1", USES, requires=["helper>=1.1"], date="2023-02-01")
    index.add("widget", "2.0", "def check(): raise ValueError('own')", requires=["helper"], date="2022-01-01")
    stage = bisect("--package", "widget", "--good", "1.0", "--bad", "2.0")["stages"][0]
    assert (stage["before"], stage["after"]) == ("1.1", "2.0")


def test_dates_find_a_package_however_deep_it_is(index, bisect):
    index.add("widget", "1.0", USES, requires=["helper"], date="2020-01-01")
    index.add("helper", "1.0", "from deep import work", requires=["deep"], date="2020-01-01")
    index.add("helper", "1.1", "from deep import work", requires=["deep"], date="2021-04-01")
    for minor, code in enumerate([WORKS, WORKS, BROKEN, BROKEN]):
        index.add("deep", f"1.{minor}", code, date=f"2021-{2 * minor + 1:02}-01")
    result = bisect("--with", "widget", "--good", "2021-01-15", "--bad", "2021-12-01")
    assert result["culprit"] == {"subject": "deep", "point": "1.2"}
    assert axes(result) == [("date", "packages"), ("package", "deep"), ("release", "deep")]
    assert result["stages"][0]["after"].startswith("2021-05-01")


def test_with_a_package_a_date_stands_for_its_release(index, bisect):
    index.series("widget", ["def check(): pass", "def check(): 1 / 0", "def check(): 1 / 0"])
    assert axes(bisect("--package", "widget", "--good", "2022-01-01", "--bad", "2022-06-01")) == [("release", "widget")]


@pytest.fixture
def torch_index():
    server = Index(html=True)
    yield server
    server.stop()


@pytest.mark.slow
def test_torch_goes_on_to_its_nightlies_and_their_commits(index, torch_index, repro):
    repro.write("check.py", "import torch\nassert torch.OK, 'wrong'\n")
    index.add("torch", "2.8.0", "OK = True")
    index.add("torch", "2.9.0", "OK = False")
    for day in range(1, 7):
        version = {"torch/version.py": f"git_version = '{str(day) * 40}'"}
        torch_index.add("torch", f"2.9.0.dev2025070{day}+cpu", f"OK = {day < 4}", files=version)
    flags = ("--script", "check.py", "--package", "torch", "--good", "2.8")
    result = repro.json("bisect", *flags, env={"REPRO_TORCH_INDEX": torch_index.root, "GITHUB_API_URL": ""})
    assert axes(result) == [("release", "torch"), ("nightly", "torch")]
    assert result["culprit"]["point"] == "2.9.0.dev20250704"
    assert result["stages"][1]["compare"].endswith(f"/compare/{'3' * 40}...{'4' * 40}")


def test_without_a_gpu_torch_comes_as_its_cpu_build(index, torch_index, repro):
    index.add("nvidia-cublas", "1.0")
    index.add("torch", "2.8.0", requires=["nvidia-cublas"])
    files = wheel_files("torch", "2.8.0+cpu", {"torch/__init__.py": "VERSION = 'cpu'"})
    torch_index.uploads["torch"] = [Upload("torch-2.8.0+cpu-py3-none-any.whl", zipped(files), "", False, None)]
    repro.write(
        "check.py",
        "import importlib.util, torch\nassert torch.VERSION == 'cpu' and not importlib.util.find_spec('nvidia_cublas')",
    )
    run = ("run", "--script", "check.py", "--with", "torch")
    assert repro(*run, env={"REPRO_TORCH_INDEX": torch_index.root}).status == 0
    assert repro(*run).status == 1


@pytest.mark.slow
def test_torchvision_follows_torch_and_both_sides_say_what_they_offer(index, repro):
    for minor in range(4):
        index.add("torch", f"2.{minor + 3}", f"NEW = {minor >= 2}")
        index.add("torchvision", f"0.{minor}", requires=[f"torch==2.{minor + 3}"])
    index.series("transformers", ["OLD = True", "OLD = False"])
    repro.write("check.py", "import torch, torchvision, transformers\nassert torch.NEW or transformers.OLD, 'clash'")
    pins = ("--with", "torch==2.3", "--with", "torchvision==0.0")
    result = repro.json(
        "bisect", "--script", "check.py", "--package", "transformers", "--good", "1.0", *pins, "--both-sides"
    )
    assert (result["pin"], result["other_side"]) == ("transformers<1.1", {"package": "torch", "pin": "torch>=2.5"})


@pytest.mark.slow
def test_a_companion_is_the_culprit_though_neither_side_takes_the_others_versions(index, bisect):
    dated = {"1.0": ("2020-01-01", WORKS), "2.0": ("2021-01-01", WORKS), "2.1": ("2022-01-01", BROKEN)}
    for version, (date, code) in dated.items():
        index.add("helper", version, code, date=date)
    index.add("widget", "1.0", USES, requires=["helper<2"], date="2020-02-01")
    index.add("widget", "2.0", USES, requires=["helper>=2"], date="2021-02-01")
    index.add("widget", "2.1", USES, requires=["helper>=2"], date="2022-02-01")
    assert bisect("--package", "widget", "--good", "1.0")["culprit"] == {"subject": "helper", "point": "2.1"}


@pytest.mark.parametrize("crash", ["{}[7]", "__import__('ctypes').string_at(0)"])
def test_a_failure_without_words_is_not_taken_for_one_in_another_place(index, bisect, crash):
    fine, on_call = "def check(): pass", f"def check(): {crash}"
    index.series("widget", [fine, crash, crash, crash, crash, fine, on_call])
    assert bisect("--package", "widget", "--good", "1.0")["culprit"] == {"subject": "widget", "point": "1.6"}


def test_a_yanked_release_between_the_pair_is_mentioned(index, bisect):
    for minor, code in enumerate(["pass", "1 / 0", "1 / 0"]):
        index.add("widget", f"1.{minor}", f"def check(): {code}", yanked=minor == 1)
    result = bisect("--package", "widget", "--good", "1.0")
    assert result["culprit"]["point"] == "1.2"
    assert [row["text"][:3] for row in result["evidence"] if row["label"] == "yanked"] == ["1.1"]
