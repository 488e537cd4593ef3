"""Relay text as TVM prints it for imported models."""

import json

import numpy as np
import pytest
from harness import assert_matches, f32


def with_metadata(program, kind, fields, *nodes):
    """The fields' own nodes are numbered from 3."""
    table = [
        {"type_key": "Map", "keys": [f"relay.attrs.{kind}"], "data": [1]},
        {"type_key": "Array", "data": [2]},
        {"type_key": f"relay.attrs.{kind}", "attrs": fields},
        *nodes,
    ]
    return f"{program}\n#[metadata]\n" + json.dumps({"root": 0, "nodes": table, "b64ndarrays": []})


@pytest.mark.parametrize(("inverse", "transform"), [("0", np.fft.fft), ("1", np.fft.ifft)])
def test_the_direction_of_a_dft_is_in_a_node(load, inverse, transform):
    program = (
        "def @main(%x: Tensor[(4), float32]) { dft(%x, %x * 0f, meta[relay.attrs.DFTAttrs][0]) }"
    )
    flag = {"type_key": "IntImm", "attrs": {"dtype": "bool", "span": "0", "value": inverse}}
    dft = load(with_metadata(program, "DFTAttrs", {"inverse": "3"}, flag))
    expected = transform([1, 2, 3, 4])
    assert_matches(dft(f32([1, 2, 3, 4])), [f32(expected.real), f32(expected.imag)])


@pytest.mark.parametrize(
    "name", ["input image", "a/MatMul;a/BiasAdd", "x[0]", "serving_default:0", "f(1, 2)", "é 1"]
)
def test_a_name_needs_no_quotes(load, name):
    f = load(f"""def @main(%{name}: Tensor[(2), float32], %{name} b: Tensor[(2), float32]) {{
      %0 = subtract(%{name}, %{name} b);
      multiply(%0, %{name}) }}""")
    assert_matches(f(f32([3, 5]), f32([1, 2])), [f32([6, 15])])


@pytest.mark.parametrize("exponent", [0.5, -0.5, 1, -1, 2, 3, 4, 0])
def test_a_constant_power_is_that_of_c(load, exponent):
    power = load(f"def @main(%x: Tensor[(8), float32]) {{ power(%x, {float(exponent)}f) }}")
    x = f32([-np.inf, -4, -0.0, 0, 4, np.inf, np.nan, 1])
    with np.errstate(all="ignore"):
        expected = np.float_power(x, np.full(8, exponent)).astype(np.float32)
    (got,) = power(x)
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(np.signbit(got[2:4]), np.signbit(expected[2:4]))
