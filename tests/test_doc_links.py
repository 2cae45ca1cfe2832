"""Every relative link, anchor and repository path in the README and the docs exists."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FOLDERS = "bench|cpp|cuda|docs|examples|external|python|tests"
SOURCE = r"(?<![\w/.-])[\w/-]+\.(?:py|pyi|hpp|cpp|cuh|cu|sh)\b"
# A page may leave these off a source file's path.
PREFIXES = ["", "python/manticore", "bench/speed", "bench/validation", "tests/released"]
NOT_OURS = {"Config.sh", "pmwd_driver.py"}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """GitHub's names for the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def missing_paths(page):
    paths = re.findall(rf"(?<![\w/.-])(?:{FOLDERS})/[\w/.*-]*[\w*]|{SOURCE}", page.read_text())
    return [
        path
        for path in paths
        if path not in NOT_OURS and not any(any((ROOT / p).glob(path)) for p in PREFIXES)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_exist(page):
    assert broken_links(page) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_repository_paths_exist(page):
    assert missing_paths(page) == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\(docs/(\w+\.md)\)", PAGES[0].read_text(), re.MULTILINE))
    assert listed == {page.name for page in PAGES[1:]}


def test_broken_links_and_paths_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `2M++` box\n```sh\n# Comment\npython bench/gone.py\n```\n"
        "[a](#the-2m-box) [b](page.md#comment) [c](gone.md) [d](https://example.org)\n"
        "See `tests/test_doc_links.py`, `grid.py`, `runs/gone.py` and `cpp/gone`."
    )
    assert broken_links(page) == ["page.md#comment", "gone.md"]
    assert missing_paths(page) == ["bench/gone.py", "runs/gone.py", "cpp/gone"]
