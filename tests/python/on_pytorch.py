"""Needs PyTorch, which takes several GB, so only `.ci/long pytorch` runs this file."""

import numpy as np
import torch
from harness import assert_matches, f32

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
