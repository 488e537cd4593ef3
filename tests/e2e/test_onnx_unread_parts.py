"""An attribute or input of an ONNX node is honoured, or refused by name."""

import copy
import functools

import onnx
import pytest
from harness import assert_matches, f32, onnx_model

from tests.conformance.conformance import known_failures
from tests.conformance.node_tests import load_node_tests


@functools.cache
def one_node_test_per_operator():
    """Each operator's last node test of a single node, of those that compile."""
    refused = known_failures()
    return {
        test.model.graph.node[0].op_type: test.model
        for test in load_node_tests()
        if test.data_sets and len(test.model.graph.node) == 1 and test.name not in refused
    }


def test_every_operator_refuses_an_attribute_that_it_does_not_know(relay):
    models = one_node_test_per_operator()
    assert len(models) > 150
    for op, original in models.items():
        model = copy.deepcopy(original)
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("from_the_future", 1))
        message = relay.refusal(relay.compile, model)
        assert op in message and "'from_the_future'" in message, message


def test_every_operator_takes_its_defaults_written_out(relay):
    for op, original in one_node_test_per_operator().items():
        model = copy.deepcopy(original)
        node = model.graph.node[0]
        opset = next(entry.version for entry in model.opset_import if entry.domain == node.domain)
        given = {attribute.name for attribute in node.attribute}
        defaults = [
            attribute.default_value
            for name, attribute in onnx.defs.get_schema(op, opset, node.domain).attributes.items()
            if attribute.default_value.name and name not in given
        ]
        if defaults:
            node.attribute.extend(defaults)
            relay.relayc(relay.save(model), "--emit", "relay")


@pytest.mark.parametrize(
    ("opset", "node", "words"),
    [
        (13, "Clip<min = 0.0>(x)", ["Clip 'y'", "opset 13", "'min'"]),
        (13, "Add<axis = 0, broadcast = 1>(x, x)", ["Add 'y'", "'axis'", "'broadcast'"]),
        (13, "Relu(x, x)", ["Relu 'y'", "input 1"]),
        (13, "Elu<alpha = 1.0, alpha = 2.0>(x)", ["Elu", "'alpha' twice"]),
        (20, 'Gelu<approximate = "sigmoid">(x)', ["Gelu 'y'", "'approximate'", "tanh"]),
        (30, "Relu(x)", ["opset 30", "29"]),
    ],
)
def test_a_refusal_names_the_part(relay, opset, node, words):
    model = onnx_model(f"g (float[2] x) => (float[2] y) {{ y = {node} }}", opset)
    message = relay.refusal(relay.compile, model)
    assert all(word in message for word in words), message


def test_a_branch_that_only_the_run_chooses_is_refused_when_compiling(relay):
    model = onnx_model("""g (bool c, float[2] x) => (float[2] y) {
      y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) },
                 else_branch = e () => (float[2] q) { q = Relu<ceiling = 6.0>(x) }>
    }""")
    assert "'ceiling'" in relay.refusal(relay.compile, model)


def test_a_kernel_shape_must_be_that_of_the_weights(relay):
    model = onnx_model("""g (float[1, 1, 5] x, float[1, 1, 3] w) => (float[] y) {
      y = Conv<kernel_shape = [2]>(x, w) }""")
    assert "'kernel_shape'" in relay.refusal(relay.compile, model)


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (7, "y = Dropout<ratio = 0.3>(x)"),
        (13, "r = Constant<value_float = 0.3>()  y = Dropout<seed = 4>(x, r)"),
        (5, "y = Relu<consumed_inputs = [0]>(x)"),
        (17, 'y = Relu<__written_by = "a tool">(x)'),
        (24, 'y = Cast<to = 1, saturate = 0, round_mode = "down">(x)'),
        (10, 'y = Pad<pads = [0, 0], mode = "reflect", value = 3.0>(x)'),
        (14, "s = Shape(x)  y = Reshape<allowzero = 1>(x, s)"),
    ],
)
def test_a_part_that_cannot_change_the_result_is_accepted(relay, opset, nodes):
    model = onnx_model(f"g (float[2] x) => (float[2] y) {{ {nodes} }}", opset)
    assert_matches(relay.load(model, "interpreter")(f32([1, 2])), [f32([1, 2])])


def test_a_field_of_a_newer_format_is_refused(relay):
    model = onnx_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model.ir_version = onnx.IR_VERSION + 1
    assert_matches(relay.load(model, "interpreter")(f32([1, 2])), [f32([-1, -2])])
    model.graph.node[0].MergeFromString(bytes([15 << 3, 1]))
    assert "field 15" in relay.refusal(relay.compile, model)
