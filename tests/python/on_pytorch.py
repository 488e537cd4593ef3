"""Needs PyTorch, which takes several GB, so only `.ci/long pytorch` runs this file."""

import numpy as np
import pytest
import torch
from harness import assert_matches, f32

import relay_vm
from relay_vm._tensors import to_tensor

PROGRAM = """
def @same(%x: Tensor[(?, ?), float32]) { %x }
def @double(%x: Tensor[(?, ?), float32]) { %x + %x }
"""
MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_pytorch_tensors_pass_without_a_copy(machine):
    vm = machine(PROGRAM)
    given = torch.tensor(MATRIX, requires_grad=True)
    assert to_tensor(given).numpy().ctypes.data == given.data_ptr()
    result = vm["same"](given)
    assert torch.from_dlpack(result).data_ptr() == result.ctypes.data
    assert_matches([vm["double"](given.T)], [MATRIX.T * 2])
    negated = torch.tensor([[1j]]).conj().imag
    assert_matches([vm["double"](negated)], [f32([[-2]])])


@pytest.mark.parametrize("is_large", [False, True])
def test_an_exported_program_is_a_model(is_large, monkeypatch, cache):
    if is_large:
        monkeypatch.setattr(relay_vm._compile, "MOST_EMBEDDED_BYTES", 0)
    layer, x = torch.nn.Linear(4, 500).eval(), torch.tensor(MATRIX)
    program = torch.onnx.export(layer, (x,), input_names=["x"], dynamo=True)
    expected = layer(x).detach().numpy()
    assert_matches([relay_vm.VirtualMachine(relay_vm.compile(program)).run(x)], [expected])
    for _ in range(2):
        assert_matches(relay_vm.InferenceSession(program).run(None, {"x": MATRIX}), [expected])
