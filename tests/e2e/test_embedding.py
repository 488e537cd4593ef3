"""Programs that embed a model with relay_vm_add_model, run in a root that holds next to nothing."""

import re
import shutil

import numpy as np
import onnx
import pytest
from harness import ROOT, f32, onnx_model
from installation import bare_root, needed_by
from manual import check_page, shell

from tools.benchmarks.command_line import call

BUILD = "(cmake -B out -G Ninja && cmake --build out) > build.log && echo built"
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(User {language})
find_package(RelayVM REQUIRED)
add_executable(user {source})
target_link_libraries(user PRIVATE RelayVM::relay_vm_static)
{rest}
"""

# What PyTorch exports for the recipe's module.
DAMPER = """
damper (float[n, 2] points, float limit) => (float[n, 2] damped, int64 steps)
<float[2, 2] weight = {0.5, 0.25, 0, 0.5}, float zero = {0}, int64 none = {0}, int64 one = {1}> {
  sum = ReduceSum <keepdims = 0> (points)
  negative = Less(sum, zero)
  flipped = If(negative) <
    then_branch = flip () => (float[n, 2] minus) { minus = Neg(points) },
    else_branch = keep () => (float[n, 2] same) { same = Identity(points) }>
  sizes = Abs(flipped)
  largest = ReduceMax <keepdims = 0> (sizes)
  outside = Greater(largest, limit)
  steps, damped = Loop("", outside, none, flipped) <
    body = step (int64 i, bool go, int64 count, float[m, 2] p) => (bool again, int64 next, float[n, 2] q) {
      next = Add(count, one)
      q = Gemm <transB = 1> (p, weight)
      q_sizes = Abs(q)
      q_largest = ReduceMax <keepdims = 0> (q_sizes)
      again = Greater(q_largest, limit)
    }>
}
"""

LOOK_UP = """
#include <relay_vm.h>
#include <stdio.h>
#include <sys/resource.h>
#include "my_table_rvm.h"
#include "other_rvm.h"

static float look_up(const unsigned char* model, size_t size, int64_t index) {
  RelayExecutable* executable;
  RelayVM* vm;
  RelayValue *input, *result;
  DLTensor tensor = {&index, {kDLCPU, 0}, 0, {kDLInt, 64, 1}, NULL, NULL, 0};
  if (relay_executable_load_in_place(model, size, &executable) || relay_vm_new(executable, 1, &vm) ||
      relay_tensor_wrap(&tensor, &input) || relay_vm_call(vm, "main", &input, 1, &result))
    return (float)puts(relay_last_error());
  return *(float*)relay_tensor_get(result)->data;
}

int main(void) {
  /* This counts private writable memory, and not the program's constants. */
  const struct rlimit less_than_the_table = {24 << 20, 24 << 20};
  if (setrlimit(RLIMIT_DATA, &less_than_the_table)) return 1;
  printf("%.0f %.0f", look_up(my_table_rvm, my_table_rvm_size, 7000000), look_up(other_rvm, other_rvm_size, 3));
}
"""

# It has fmt, and functions named as some of zlib's and the runtime's are.
CLASHING = """
#define FMT_HEADER_ONLY
#include <fmt/format.h>
#include <relay_vm_cxx.h>
#include <cstdlib>
extern "C" int inflate() { std::abort(); }
extern "C" int crc32_z() { std::abort(); }
namespace relay { struct Executable { static void load(const std::string&); }; }
void relay::Executable::load(const std::string&) { std::abort(); }

int main() try {
  RelayPipeline* pipeline = nullptr;
  relay_vm::check(relay_pipeline_load("pipeline.json", &pipeline));
  relay_vm::check(relay_pipeline_load_params(pipeline, "weights", "weights.npz"));
  relay_pipeline_free(pipeline);
  relay_vm::Value::zeros<float>({-3});
} catch (const relay_vm::Error& error) {
  fmt::print("{}\\n", error.what());
}
"""


def write_project(folder, source, text, rest=""):
    (folder / source).write_text(text)
    language = "C" if source.endswith(".c") else "CXX"
    project = PROJECT.format(language=language, source=source, rest=rest)
    (folder / "CMakeLists.txt").write_text(project)


def save_table(path, values):
    model = onnx_model("g (int64 i) => (float y) { y = Gather(table, i) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(values, "table"))
    data = path.with_name(f"{path.name}.data")
    onnx.save(model, path, save_as_external_data=True, location=data.name)
    return data


@pytest.fixture(scope="module")
def waves(tmp_path_factory, installed):
    """The folder in which the manual's example has been built and run."""
    folder = tmp_path_factory.mktemp("waves")
    check_page("embedding.md", folder, **installed)
    return folder


def test_the_program_runs_with_only_the_c_and_cpp_libraries(waves, tmp_path):
    assert call(*bare_root(tmp_path / "root", waves / "out/waves")) == "0.00\n1.00\n"


def test_linked_statically_it_runs_with_nothing(waves, tmp_path, installed):
    for name in ["CMakeLists.txt", "main.cpp", "waves.relay"]:
        shutil.copy(waves / name, tmp_path)
    assert shell(BUILD, tmp_path, LDFLAGS="-static", **installed) == "built\n"
    assert not needed_by(tmp_path / "out/waves")
    assert call(*bare_root(tmp_path / "root", tmp_path / "out/waves")) == "0.00\n1.00\n"


def test_the_manual_states_the_oldest_glibc(waves, installed):
    stated = re.search(r"glibc 2\.(\d+)", (ROOT / "docs/embedding.md").read_text())[1]
    for file in [waves / "out/waves", f"{installed['LD_LIBRARY_PATH']}/librelay_vm.so"]:
        versions = re.findall(r"GLIBC_2\.(\d+)", call("objdump", "--private-headers", file))
        assert max(map(int, versions)) == int(stated)


def test_the_recipes_service_runs(tmp_path, installed):
    """on_pytorch.py runs the export too."""
    onnx.save(onnx_model(DAMPER), tmp_path / "damper.onnx")
    check_page("pytorch_to_cpp.md", tmp_path, without="python export.py", **installed)


def test_a_c_program_embeds_two_models_without_copying_and_follows_their_weights(relay, installed):
    folder = relay.folder / "my project"
    folder.mkdir()
    table = np.arange(8 << 20, dtype=np.float32)
    data = save_table(folder / "my-table.onnx", table)
    relay.compile('def @main(%i: int64) { cast(%i * %i, dtype="float32") }').rename(
        folder / "a.rvm"
    )
    models = """relay_vm_add_model(user my-table.onnx CPUS native OPTIONS -O1)
                relay_vm_add_model(user a.rvm NAME other)"""
    write_project(folder, "user.c", LOOK_UP, models)
    assert shell(f"{BUILD} && out/user", folder, **installed) == "built\n7000000 9"
    data.write_bytes((-table).tobytes())
    assert shell(f"{BUILD} && out/user", folder, **installed) == "built\n-7000000 9"


def test_a_program_may_have_the_names_that_the_library_uses_inside(relay, installed):
    relay.compile("def @main(%x: float32, %w: float32) { %x * %w }").rename(relay.folder / "m.rvm")
    (relay.folder / "pipeline.json").write_text(
        """{"modules": [{"name": "m", "path": "m.rvm"}], "inputs": {"x": "m.x"},
            "params": {"weights": "m"}, "outputs": {"y": "m"}}"""
    )
    np.savez_compressed(relay.folder / "weights.npz", w=f32(2))
    write_project(relay.folder, "user.cpp", CLASHING)
    printed = shell(f"{BUILD} && out/user", relay.folder, **installed)
    assert printed == "built\nthe shape (-3,) has a negative dimension\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nobody m.relay", "there is no target 'nobody'"),
        ("user m.relay -O1", "'-O1' must follow"),
        ("user m.rvm CPUS native", "takes no CPUS"),
        ("user m.relay)\nrelay_vm_add_model(user m.onnx", "already has a model named 'm'"),
        ("user m.relay", "m.relay:1:15: error"),
    ],
)
def test_a_mistake_stops_the_build_with_its_reason(tmp_path, installed, arguments, message):
    (tmp_path / "m.relay").write_text("def @main() { %absent }")
    write_project(tmp_path, "user.c", "int main(void) {}", f"relay_vm_add_model({arguments})")
    printed = shell(
        "cmake -B out -G Ninja && cmake --build out || echo stopped", tmp_path, **installed
    )
    assert message in " ".join(printed.split()) and printed.endswith("stopped\n")
