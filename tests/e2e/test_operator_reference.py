"""relayc --help-op, the page that --help-ops writes, and the surprises that both warn of."""

import re

import numpy as np
import pytest
from harness import ROOT, assert_matches, f32, i32
from manual import check_page


def test_the_committed_page_is_current(relay):
    page = (ROOT / "docs/operator_reference.md").read_text()
    is_current = relay.relayc("--help-ops") == page
    assert is_current, "run: relayc --help-ops > docs/operator_reference.md"


def test_the_examples_on_the_operators_page_print_what_it_shows(tmp_path):
    check_page("operators.md", tmp_path)


def test_entries_name_only_operators_that_exist(relay):
    page = relay.relayc("--help-ops")
    defined = set(re.findall(r"^### `([\w.]+)\(", page, re.MULTILINE))
    mentioned = set(re.findall(r"`([a-z]+\.[\w.]+)[`(]", page)) | set(
        re.findall(r"As `(\w+)`", page)
    )
    assert "nn.dense" in mentioned
    assert mentioned <= defined, mentioned - defined


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("take", ["take(data, indices)", 'batch_dims=0, axis=None, mode="clip"', "is clipped"]),
        ("nn.batch_matmul", ["transpose_b=False", "Warning: It does not transpose"]),
        ("nn.max_pool2d", ["Required attributes: pool_size Attributes: strides=[1, 1],"]),
        ("nn.attention", ["nn.attention(query, key, value[, mask, lengths])"]),
        ("core.take", ["core.take(data, indices)", "`--emit optimized`"]),
        ("print", ["docs/language.md"]),
        ("random_key", ["docs/language.md"]),
        ("cut_stream", ["docs/streams.md"]),
    ],
)
def test_help_describes_one_name(relay, name, parts):
    text = " ".join(relay.relayc("--help-op", name).split())
    assert [part for part in parts if part not in text] == []


@pytest.mark.parametrize(
    ("written", "meant"),
    [("softmax", "nn.softmax"), ("prnit", "print"), ("core.tkae", "core.take")],
)
def test_help_suggests_a_close_name(relay, written, meant):
    assert f"did you mean {meant}?" in relay.refusal(relay.relayc, "--help-op", written)


def test_help_does_not_suggest_an_internal_operator(relay):
    assert "did you mean" not in relay.refusal(relay.relayc, "--help-op", "iota")


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ([], "MODEL is required"),
        (["--help-op"], "--help-op"),
        (["--help-ops", "-o", "page.md"], "excludes"),
        (["--help-ops", "--help-op", "take"], "excludes"),
    ],
)
def test_bad_usage_is_refused(relay, flags, problem):
    assert problem in relay.refusal(relay.relayc, *flags, status=2)


def test_the_warnings_are_true(program):
    x = program.input(f32([[1, 2], [3, 4]]))
    cube = f"reshape({x}, newshape=[1, 2, 2])"
    program.expect(f"take({x}, [-1, 9])", f32([1, 4]))
    program.expect(f'take({x}, [-1, 9], mode="wrap")', f32([4, 2]))
    program.expect(f'take({x}, [-1], mode="fast")', f32([4]))
    program.expect(f"nn.batch_matmul({cube}, {cube})", f32([[[7, 10], [15, 22]]]))
    program.expect(f"nn.dense({x}, {x})", f32([[5, 11], [11, 25]]))
    program.expect(f"gather_nd({x}, [[0, 1], [0, 0]])", f32([1, 3]))
    program.expect(f"nn.leaky_relu(-{x})", f32([[-0.25, -0.5], [-0.75, -1]]))
    program.expect(f"nn.bias_add({cube}, [10f, 20f])", f32([[[11, 12], [23, 24]]]))
    program.expect(
        f"nn.max_pool1d(reshape({x}, newshape=[1, 1, 4]), pool_size=[2])", f32([[[2, 3, 4]]])
    )
    program.expect(f"nn.adaptive_avg_pool1d({cube})", f32([[[1, 2], [3, 4]]]))
    program.expect(f"topk({x}, k=0)", f32([[2, 1], [4, 3]]), i32([[1, 0], [1, 0]]))
    program.expect(f"argmax({x})", i32(3))
    program.expect(f"cumsum({x})", f32([1, 3, 6, 10]))
    program.expect(f"sum({x} > 1)", np.array(True))
    program.expect("(round(2.5), onnx.round(2.5))", f32(3), f32(2))
    program.expect("(-7 / 2, floor_divide(-7, 2))", i32(-3), i32(-4))
    program.expect("(mod(-7, 2), floor_mod(-7, 2))", i32(-1), i32(1))
    program.expect("mean([-1, -2])", i32(-1))
    program.expect("arange(0, 1, 0.25)", i32([0, 0, 0, 0]))
    program.expect("one_hot([-1], 1, 0, depth=2)", i32([[0, 0]]))
    program.expect("split([1, 2, 3], indices_or_sections=[1, 2])", i32([1]), i32([2]), i32([3]))
    program.expect("(unique([5, 5, 3]).3, shape_of(unique([5, 5, 3]).0))", i32([2]), i32([3]))
    program.check()


def test_a_bare_number_takes_the_type_of_the_other_operand(load):
    run = load("""
        def @main(%x: Tensor[(1, 3), float64]) {
          (nn.prelu(%x, 0.1), nn.bias_add(%x, 1), searchsorted(reshape(%x, newshape=[3]), 3))
        }""")
    x = np.array([[-10.0, 2.0, 4.0]])
    assert_matches(run(x), [np.where(x > 0, x, x * 0.1), x + 1, i32(2)])
