"""The manual's links lead somewhere, and its commands are the program's."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """Those that GitHub gives the page's headings."""
    found = tokens(page)
    titles = (found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Each relative link or image: its file, and its anchor or ""."""
    for token in tokens(page):
        address = token.attrs.get("href") or token.attrs.get("src")
        if address and "://" not in address:
            file, _, anchor = address.partition("#")
            yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_file_and_heading(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}
    assert set((ROOT / "docs" / "images").iterdir()) <= {file for page in PAGES for file, _ in links(page)}


def test_the_commands_use_only_options_that_exist(cli):
    used = {}
    for page in PAGES:
        if page.name == "CHANGELOG.md":  # it may name what was removed
            continue
        code = "\n".join(token.content for token in tokens(page) if token.type in ("fence", "code_inline"))
        for command, rest in re.findall(r"^tunebench (trace \w+|[a-z-]+) (.*)", code, re.MULTILINE):
            ours = re.sub(r" (--|#) .*", "", f" {rest}")  # not a user's command, or a comment
            used.setdefault(command, set()).update(re.findall(r" (--?[a-z][a-z-]*)", ours))
    assert "--budget" in used["tune"]
    for command, options in used.items():
        usage = cli(*command.split(), "--help").stdout.partition("Example")[0]
        assert options <= set(re.findall(r"[ ,](--?[a-z][a-z-]*)", usage)), command
