"""Where a release says what it changed, by its own metadata."""

import re
from dataclasses import dataclass

from repro.axes.history.addresses import repository_in, site_of
from repro.explain.code.trees import Tree

_NOTES = ("releasenotes", "changelog", "changes", "whatsnew", "history", "news", "releases")
_LINK = re.compile(r"https?://[\w.-]{1,100}(?:/[\w.~%+/#=?&-]{0,300})?", re.A)
_PAGE_OF_NOTES = re.compile(
    r"/(?:release[-_]?notes|change[-_]?log|changes|whats[-_]?new)(?:\.\w+|/|/index\.html)?$", re.I
)
_TAG = re.compile(r"[\w.+-]{1,100}", re.A)


@dataclass(frozen=True)
class Link:
    url: str
    is_comparison: bool = False
    is_guessed: bool = False
    """Whether nothing showed how the repository spells its tags."""


def link_for(newer: Tree, versions: tuple[str, str]) -> Link | None:
    """`versions` are the older and the newer."""
    if not (distribution := newer.distribution) or not (file := distribution.folder / "METADATA").is_file():
        return None
    labelled = (entry.partition(",") for entry in distribution.field("Project-URL"))
    links = {re.sub("[^a-z]", "", label.lower()): url.strip() for label, _, url in labelled}
    for url in (url for word in _NOTES for label, url in links.items() if word in label):
        if _LINK.fullmatch(url):
            return Link(url)
    metadata = file.read_text(encoding="utf-8", errors="replace")
    if described := _in_the_description(metadata, newer.package):
        return Link(described)
    site = site_of(repository_in(metadata) or "")
    if not site or "git.sr.ht" in site.url or "bitbucket.org" in site.url or not all(map(_TAG.fullmatch, versions)):
        return None
    tagged = rf"{re.escape(site.url)}/(?:-/)?(?:releases/tag|releases/download|tree|blob|archive|tags|compare)/"
    spelt = re.search(rf"{tagged}([A-Za-z_-]{{0,40}})\d+\.\d", metadata, re.I)
    older, latest = (f"{spelt[1] if spelt else 'v'}{version}" for version in versions)
    return Link(f"{site.url}/{'-/' * ('gitlab' in site.url)}compare/{older}...{latest}", True, not spelt)


def _in_the_description(metadata: str, package: str) -> str | None:
    """A description links to other projects' notes too, so the address has to name the package."""
    name = re.sub(r"[\W_]", "", package.lower())
    urls = (url.rstrip(".") for url in _LINK.findall(metadata.partition("\n\n")[2]))
    pages = (url for url in urls if _PAGE_OF_NOTES.search(url.partition("#")[0]))
    return next((url for url in pages if name in re.split("[./]", re.sub("[-_]", "", url.lower()))), None)
