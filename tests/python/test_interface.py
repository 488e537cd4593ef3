"""The flags, the C header and the Python package, against a list that only grows."""

from harness import ROOT

from tests.compatibility.interface import facts

LISTED = set((ROOT / "tests/compatibility/interface.txt").read_text().splitlines())


def test_all_that_was_offered_still_is():
    assert sorted(LISTED - facts()) == [], "programs that rely on these would break"


def test_all_that_is_offered_is_listed():
    assert sorted(facts() - LISTED) == [], "add these lines to tests/compatibility/interface.txt"
