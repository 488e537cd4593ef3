import json

import numpy as np
from harness import ROOT, assert_matches, f32
from manual import check_page

SQUARE_ROOT = ROOT / "examples/square_root.relay"


def test_square_root_converges_at_any_length(load):
    square_root = load(SQUARE_ROOT)
    for x in (f32([2, 9, 100]), f32(range(1, 38))):
        roots, steps = square_root(x)
        assert_matches([roots], [np.sqrt(x)])
        assert 1 < steps < 10


def test_square_root_takes_the_literal_in_its_comment(relay):
    relay.vm("run", relay.compile(SQUARE_ROOT), "-i", "[2, 9, 100]", "-o", "result.json")
    roots, _ = json.loads((relay.folder / "result.json").read_text())
    values = roots["data"] if isinstance(roots, dict) else roots
    assert_matches([f32(values)], [np.sqrt(f32([2, 9, 100]))])


def test_the_readme_shows_what_its_example_prints(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    check_page("../README.md", tmp_path)
