"""Needs PyTorch, which takes several GB, so only `.ci/long pytorch` runs this file."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from dlpack_capsules import Library
from harness import ROOT, assert_matches, f32
from installation import bare_root, install
from manual import check_page, shell

import relay_vm
from relay_vm._tensors import to_tensor
from tools.benchmarks.command_line import TIMEOUT_S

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


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


def test_versioned_tensors_pass_through_the_c_api(installed):
    library = Library(installed)
    given = torch.tensor(MATRIX)
    assert torch.from_dlpack(library.tensor_from(given)).data_ptr() == given.data_ptr()
    strided = given.to(torch.bfloat16).T
    assert torch.equal(torch.from_dlpack(library.tensor_from(strided)), strided)


def test_the_header_works_beside_pytorchs_dlpack_header(tmp_path, installed):
    variables = {
        "THEIRS": str(Path(torch.__file__).parent / "include/ATen/dlpack.h"),
        "SOURCE": str(ROOT / "tests/e2e/cpp_api_client.cpp"),
    }
    command = """c++ -std=c++17 -Wall -Werror -fsyntax-only -include "$THEIRS" "$SOURCE" \
                 $(pkg-config --cflags relay_vm) && echo done"""
    assert shell(command, tmp_path, **variables, **installed) == "done\n"


def test_the_recipe_gives_a_service_that_runs_in_a_bare_root(tmp_path, installed):
    check_page("pytorch_to_cpp.md", tmp_path, **installed)
    service = bare_root(tmp_path / "root", tmp_path / "out/service")
    answer = subprocess.check_output(service, input="1 8 4\n", text=True, timeout=TIMEOUT_S)
    assert answer == "4 steps: 1 0.25\n"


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
