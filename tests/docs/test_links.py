"""Every relative link of the manual leads to a file and a heading, and every page can be reached."""

import re

import pytest
from commands import ROOT
from manual import PAGES, prose_of


def links_of(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page)))
    parts = (target.partition("#") for target in targets if "://" not in target)
    here = ROOT / page
    return [((here.parent / file).resolve() if file else here, anchor) for file, _, anchor in parts]


def anchors_of(file):
    """As GitHub spells them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(file))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    links = links_of(page)
    assert [file for file, _ in links if not file.exists()] == []
    assert [(file, anchor) for file, anchor in links if anchor and anchor not in anchors_of(file)] == []


def test_every_page_of_docs_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {file for file, _ in links_of(page) if file.suffix == ".md"} - set(reached)
    assert set(ROOT.glob("docs/**/*.md")) - set(reached) == set()
