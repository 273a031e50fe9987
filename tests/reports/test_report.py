import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from repro.reports import markup
from repro.reports.public import public
from tests.reports import runs
from tests.reports.browser import CHROMIUM, Browser

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OWN_TAGS = {
    *("h3", "p", "ul", "li", "strong", "code", "pre", "details", "summary", "sub"),
    *("table", "thead", "tbody", "tr", "th", "td"),
}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    driver = Browser(tmp_path_factory.mktemp("chromium"))
    yield driver
    driver.close()


def rendered(repro, browser, result):
    """Checks what holds for every run. Gives the Markdown, and leaves the page open."""
    markdown = repro("report").out
    shown = GITHUB.render(markdown)
    assert html.unescape(re.sub("<.*?>", "", shown.partition("\n")[0])) == result["headline"]
    assert set(re.findall(r"<(\w+)", shown)) <= OWN_TAGS
    assert "@" not in re.sub(r"<code.*?</code>", "", shown, flags=re.S)
    page = repro.folder.parent / "page.html"
    assert repro("report", "-o", page).status == 0
    for text in (markdown, page.read_text()):
        assert not re.search(f"{runs.TOKEN}|/home/ada|\x1b|{re.escape(str(repro.cache))}", text)
    for width in (320, 1280):
        browser.open(page, width)
        assert [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")] == [page.as_uri()]
        assert browser.seen("Log.entryAdded") == []
        browser.each("details", "e.open = true")
        assert browser.value("document.documentElement.scrollWidth") <= width
        assert width > 375 or all(browser.each(".scrolls", "e.scrollWidth <= e.clientWidth"))
    assert browser.each("h1") == [result["headline"]]
    assert browser.each("script, #odd") == []
    assert all(browser.each("a[href^='#']", "document.querySelector(e.getAttribute('href')) !== null"))
    return markdown


def contrast(colours):
    def luminance(colour):
        red, green, blue = ((int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)[:3])
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


def test_a_bisection_shows_the_strip_the_order_and_each_ranks_log(repro, index, browser):
    result = runs.releases(repro, index)
    markdown = rendered(repro, browser, result)
    for part in ("**Failure:** ", "**Pin:** `demo<1.5`", "repro bisect ", "- demo==1.4\n+ demo==1.5", "demo.spin()"):
        assert part in markdown
    assert [text.split()[:4] for text in browser.each(".strip .marked")] == [
        ["last", "good", "1.4", "\u2713"],
        ["first", "bad", "1.5", "\u2717"],
    ]
    assert len(browser.each(".strip a, .strip i")) == 8
    assert browser.each(".trial .point b") == [trial["point"] for trial in result["trials"]]
    first, second = browser.each("#logs .log", "[e.getBoundingClientRect().top, e.innerText]")[:2]
    assert first[0] == second[0]
    assert ("this is rank 0" in first[1], "this is rank 1" in second[1], "<b id=odd>x</b>" in first[1]) == (True,) * 3

    backgrounds = set()
    for scheme in ("light", "dark"):
        browser.open(repro.folder.parent / "page.html", scheme=scheme)
        colours = "[getComputedStyle(e).color, getComputedStyle(e).backgroundColor]"
        body, good, *_, bad = browser.each("body, a.tile", colours)
        assert min(map(contrast, (body, good, bad))) >= 4.5
        assert contrast((good[1], bad[1])) >= 3, "the two verdicts look alike in grey"
        backgrounds.add(body[1])
    assert len(backgrounds) == 2


@pytest.mark.slow
def test_a_commit_shows_its_subject_and_its_hunks(repro, index, browser):
    result = runs.commits(repro, index)
    markdown = rendered(repro, browser, result)
    assert result["commit"]["hash"] in markdown
    assert "-    return 1" in markdown
    assert len(browser.each(".strip")) == 2
    assert "    return 1" in "".join(browser.each(".diff .removed"))
    assert "Spin <i>faster</i>" in browser.each(".facts")[0]


def test_a_matrix_is_a_grid(repro, index, browser):
    markdown = rendered(repro, browser, runs.matrix(repro, index))
    assert "| 1.7 | \u2717 **fail 1** | \u2717 **fail 1** |" in markdown
    assert [row.split() for row in browser.each(".matrix tr")][1:] == [
        ["1.0", *["\u2713", "pass"] * 2],
        ["1.7", *["\u2717", "fail", "1"] * 2],
        ["2.0", *["?", "skip", "1"] * 2],
    ]


def test_a_single_run_shows_its_output(repro, index, browser):
    assert "this is rank" in rendered(repro, browser, runs.single(repro, index))


@pytest.mark.slow
def test_a_bump_shows_its_culprit(repro, index, browser):
    assert "demo 1.3 -> 1.6" in rendered(repro, browser, runs.bump(repro, index))
    assert "demo 1.3 -> 1.6" in browser.each("header")[0]


@pytest.mark.slow
def test_a_flaky_search_plots_rates_and_probabilities(repro, index, browser):
    rendered(repro, browser, runs.flaky(repro, index))
    rates, _ = browser.each(".plot")
    assert re.search(r"1\.1\s+0 of \d+", rates)
    widths = browser.each(".plot:last-of-type .bar", "[e.offsetWidth, e.parentNode.previousElementSibling.innerText]")
    assert max(widths)[1] == "1.2"


@pytest.mark.slow
def test_a_metric_search_plots_each_side_of_the_threshold(repro, index, browser):
    rendered(repro, browser, runs.metric(repro, index))
    good, line, bad = (browser.each(f".plot {kind}", "e.offsetLeft") for kind in (".good", ".line", ".bad"))
    assert max(good) < line[0] < min(bad)


@pytest.mark.slow
def test_an_interrupted_run_shows_what_it_had_and_how_to_resume(repro, index, browser):
    markdown = rendered(repro, browser, runs.interrupted(repro, index))
    assert "ValueError: no spin" in markdown
    assert "resumes" in markdown
    assert len(browser.each(".strip a")) == 3


@pytest.mark.slow
def test_an_earlier_run_is_found_by_its_name_and_a_wrong_name_lists_the_right_ones(repro, index):
    assert (repro("report").status, "no run" in repro("report").err) == (2, True)
    path = runs.scenario(repro, index)
    for point in ("1.0", "1.7"):
        repro("run", path, "--at", point)
    name = repro("report", "--list").out.splitlines()[1].split()[0]
    assert "1.0 passes" in repro("report", name).out
    assert name in repro("report", "1999").err


@given(
    st.lists(st.sampled_from([*"`*_[]()<>#@|~\\&!\n ", "```", "a", "1.", "www.a.org", "http://a", ":x:"])).map("".join)
)
def test_any_text_stays_text_in_markdown(text):
    page = GITHUB.render(f"- **x** {markup.words(text)} {markup.code(text)}\n\n{markup.fenced(text)}\n\nend")
    outside = re.sub(r"<code.*?</code>", "", page, flags=re.S)
    assert re.findall(r"<(\w+)", outside) == ["ul", "li", "strong", "pre", "p"]
    assert not re.search("@|#|www|http|:x:", outside)


@pytest.mark.parametrize(
    ("private", "shown"),
    [
        ('File "/Users/ada/a.py"', 'File "~/a.py"'),
        ("C:\\Users\\ada\\a.py file:///home/ada/b /root/.cache", "~\\a.py file://~/b ~/.cache"),
        ("gcc -I/home/ada/include 'a\\n/home/ada'", "gcc -I~/include 'a\\n~'"),
        ("https://me:word@example.org/home/page /rooted", "https://***@example.org/home/page /rooted"),
    ],
)
def test_home_folders_and_credentials_are_taken_out(private, shown):
    assert public(private) == shown
