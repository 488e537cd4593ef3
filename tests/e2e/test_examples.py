import json

import numpy as np
from harness import ROOT, assert_matches, f32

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
