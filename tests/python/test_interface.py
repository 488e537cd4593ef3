"""The flags, the C header and the Python package, against the list of what the docs promise."""

from harness import ROOT

from tests.compatibility.interface import facts, offered

LISTED = set((ROOT / "tests/compatibility/interface.txt").read_text().splitlines())


def test_all_that_was_offered_still_is():
    assert sorted(LISTED - offered()) == [], "programs that rely on these would break"


def test_all_that_the_docs_show_is_listed():
    assert sorted(facts() - LISTED) == [], "add these lines to tests/compatibility/interface.txt"
