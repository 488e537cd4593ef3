"""The compile cache of sessions and language models."""

import os
import shutil
import subprocess
import sys
import warnings

import numpy as np
import onnx
import pytest
from harness import f32, onnx_model
from tiny_decoder import write_folder

import relay_vm
from relay_vm import _cached_compile
from tools.benchmarks.command_line import CommandError, call

pytestmark = pytest.mark.usefixtures("cache")

START = """
import sys, relay_vm
y = relay_vm.InferenceSession(sys.argv[1]).run(None, {"x": [0, 0]})[0]
print(y[0], any(name in open("/proc/self/maps").read() for name in ["LLVM", "protobuf", "/_compiler."]))
"""
ADD = "def @main(%x: Tensor[(2), float32], %w: Tensor[(2), float32]) { %x + %w }"


@pytest.fixture
def compiles(monkeypatch):
    """Gets an item for each compile."""
    calls, real = [], _cached_compile._compile
    monkeypatch.setattr(_cached_compile, "_compile", lambda *given: calls.append(1) or real(*given))
    return calls


def save(path, weight, is_external=False):
    model = onnx_model("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(f32([weight] * 2), "w"))
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=is_external, location="w.bin", size_threshold=0)
    return path


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "m.onnx", 1)


def weight_of(model, **options):
    return relay_vm.InferenceSession(model, **options).run(None, {"x": f32([0, 0])})[0][0]


def change_quietly(path, old, new):
    """Leaves the file's size and its time of modification as they were."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(f32(old).tobytes(), f32(new).tobytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_eight_processes_start_at_once_and_a_later_one_loads_no_compiler(model, cache):
    command = [sys.executable, "-c", START, model]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    printed = sorted(process.communicate(timeout=280)[0] for process in processes)
    assert printed == ["1.0 False\n"] * 7 + ["1.0 True\n"]
    assert call(*command) == "1.0 False\n"
    assert all(path.stat().st_mode & 0o077 == 0 for path in [cache, *cache.iterdir()])


@pytest.mark.parametrize("changed", ["m.onnx", "w.bin"])
def test_a_changed_weight_is_never_served(tmp_path, compiles, changed):
    model = save(tmp_path / "m.onnx", 1, changed == "w.bin")
    for old, new in [(1, 1), (1, 2), (2, 1)]:
        change_quietly(tmp_path / changed, old, new)
        assert weight_of(model) == weight_of(model) == new
    assert len(compiles) == 2


def test_external_data_is_that_beside_the_model(tmp_path, compiles, monkeypatch):
    first, second = (save(tmp_path / f"{n}/m.onnx", n, True) for n in [1, 2])
    assert [weight_of(model) for model in [first, second, first, second]] == [1, 2, 1, 2]
    monkeypatch.chdir(shutil.copytree(second.parent, tmp_path / "moved"))
    assert weight_of("m.onnx") == weight_of("../moved/./m.onnx") == 2 and len(compiles) == 2


def test_a_link_may_come_to_name_other_data(tmp_path):
    model = save(tmp_path / "m.onnx", 1, True)
    for weight in [2, 3]:
        f32([weight] * 2).tofile(tmp_path / f"{weight}.bin")
        (tmp_path / "w.bin").unlink()
        (tmp_path / "w.bin").symlink_to(f"{weight}.bin")
        assert weight_of(model) == weight


def test_the_files_that_relay_text_reads_are_covered(tmp_path, compiles):
    (main := tmp_path / "main.relay").write_text("""import "m.onnx" as @f
        import "lib.relay"
        def @main(%x: Tensor[(2), float32]) { @g(@f(%x)) }""")
    for weight, factor in [(1, 2), (1, 3), (5, 3)]:
        (tmp_path / "w.bin").unlink(missing_ok=True)
        save(tmp_path / "m.onnx", weight, True)
        (tmp_path / "lib.relay").write_text(
            f"def @g(%x: Tensor[(2), float32]) {{ %x * {factor}.0 }}"
        )
        assert weight_of(main) == weight_of(main) == weight * factor
    assert len(compiles) == 3


def test_a_side_file_of_weights_is_covered(tmp_path):
    program = "def @main(%x: Tensor[(2), float32], %w: Tensor[(100000), float32]) { %x + max(%w) }"
    for weight in [1, 2]:
        params = {"w": np.full(100000, weight, np.float32)}
        text = relay_vm.compile(
            program, params=params, emit="relay", with_weights=tmp_path / "w.npz"
        )
        (tmp_path / "m.relay").write_text(text)
        assert "w.npz" in text and weight_of(tmp_path / "m.relay") == weight


def test_params_are_covered_and_warnings_are_repeated(tmp_path, compiles):
    for weight in [1, 2, 1]:
        params = {"w": f32([weight] * 2), "spare": f32(0)}
        np.savez(tmp_path / "w.npz", **params)
        for given in [params, tmp_path / "w.npz"]:
            with pytest.warns(UserWarning, match="spare"):
                assert weight_of(ADD, params=given) == weight
    assert len(compiles) == 4


def test_options_records_the_cpu_and_the_build_are_covered(model, tmp_path, compiles, monkeypatch):
    def is_compiled(**options):
        compiles.clear()
        weight_of(model, **options)
        return bool(compiles)

    assert is_compiled() and not is_compiled(weights="float32")
    assert is_compiled(opt_level=1) and is_compiled(outputs="y") and is_compiled(target=["native"])
    records = tmp_path / "records.json"
    for space in ["", " "]:
        records.write_text('{"version": 1, "records": []}' + space)
        assert is_compiled(records=records) and not is_compiled(records=records)
    assert is_compiled(time_passes=True) and is_compiled(time_passes=True)
    monkeypatch.setattr(relay_vm._runtime, "native_target", lambda: "another CPU")
    assert is_compiled()
    monkeypatch.setattr(_cached_compile, "_build", lambda: ["another build"])
    assert is_compiled()


@pytest.mark.parametrize("changed", ["m.onnx", "w.bin", "w.npz"])
def test_a_file_that_changes_during_the_compile_spoils_no_entry(tmp_path, monkeypatch, changed):
    model, options = save(tmp_path / "m.onnx", 1, changed == "w.bin"), {}
    if changed == "w.npz":
        model, options = ADD, {"params": tmp_path / changed}
    real = _cached_compile._compile

    def set_weight(old, new):
        np.savez(tmp_path / "w.npz", w=f32([new] * 2))
        change_quietly(tmp_path / changed, old, new)

    def compile_other_weights(*given):
        set_weight(1, 2)
        executable = real(*given)
        set_weight(2, 1)
        return executable

    set_weight(1, 1)
    with monkeypatch.context() as patch:
        patch.setattr(_cached_compile, "_compile", compile_other_weights)
        assert weight_of(model, **options) == 2
    assert weight_of(model, **options) == 1


@pytest.mark.parametrize("suffix", ["rvm", "json", "files"])
def test_a_damaged_entry_is_rebuilt(tmp_path, cache, compiles, suffix):
    # Mapping a file does not check so large a weight.
    model = onnx_model("g (int64[1] i) => (float[1] y) { y = Gather(w, i) }")
    weights = np.arange(1 << 21, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True)

    def last_weight():
        return relay_vm.InferenceSession(tmp_path / "m.onnx").run(None, {"i": [-1]})[0][0]

    last_weight()
    [file] = cache.glob(f"*.{suffix}")
    whole = file.read_bytes()
    for damaged in [whole[:-3] + b"xyz", whole[: len(whole) // 2], b""]:
        file.write_bytes(damaged)
        assert last_weight() == last_weight() == weights[-1]
    assert len(compiles) == 4


@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_to_is_not_used(model, cache, compiles, mode):
    weight_of(model)
    cache.chmod(mode)
    before = sorted(cache.iterdir())
    with pytest.warns(UserWarning, match="others can write to it"):
        weight_of(model)
        weight_of(model, opt_level=1)
    assert len(compiles) == 3 and sorted(cache.iterdir()) == before


def test_what_is_not_the_users_alone_is_not_used(model, cache, compiles, monkeypatch):
    weight_of(model)
    next(cache.glob("*.rvm")).chmod(0o666)
    assert weight_of(model) == weight_of(model) == 1 and len(compiles) == 2
    monkeypatch.setattr(os, "geteuid", lambda: cache.stat().st_uid + 1)
    with pytest.warns(UserWarning, match="another user owns it"):
        weight_of(model)
    assert len(compiles) == 3


def test_a_disk_that_fails_only_costs_time(model, cache, monkeypatch):
    def full(*_, **__):
        raise relay_vm.Error("cannot write: No space left on device")

    warnings.simplefilter("error")
    monkeypatch.setattr(relay_vm.Executable, "save", full)
    assert weight_of(model) == 1 and [path.name for path in cache.iterdir()] == ["lock"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(model))  # No folder can be made in a file.
    assert weight_of(model) == 1


def test_the_entry_used_longest_ago_makes_room(tmp_path, cache, compiles, monkeypatch):
    models = [save(tmp_path / f"{n}.onnx", n) for n in [2, 3, 4]]
    weight_of(models[0])
    (cache / "notes.txt").write_text("not ours")
    size = sum(path.stat().st_size for path in cache.iterdir())
    monkeypatch.setenv("RELAY_COMPILE_CACHE_SIZE", str(size * 5 // 2))
    weight_of(models[1])
    for path in cache.iterdir():
        os.utime(path, (1, 1))
    assert [weight_of(models[i]) for i in [0, 2, 0, 2]] == [2, 4, 2, 4] and len(compiles) == 3
    assert len(list(cache.glob("*.rvm"))) == 2 and (cache / "notes.txt").exists()
    monkeypatch.setenv("RELAY_COMPILE_CACHE_SIZE", "1K")
    assert weight_of(models[1]) == weight_of(models[1]) == 3 and len(compiles) == 5
    monkeypatch.setenv("RELAY_COMPILE_CACHE_SIZE", "much")
    with pytest.raises(relay_vm.Error, match="must be a size"):
        weight_of(models[0])


def test_it_can_be_turned_off(model, cache, monkeypatch):
    monkeypatch.setenv("RELAY_COMPILE_CACHE", "0")
    assert weight_of(model) == 1 and not cache.exists()


def test_a_model_may_come_through_a_pipe(model):
    reader, writer = os.pipe()
    os.write(writer, model.read_bytes())
    os.close(writer)
    assert weight_of(f"/dev/fd/{reader}") == 1
    os.close(reader)


def test_the_command_shows_and_clears(model, cache):
    command = [sys.executable, "-m", "relay_vm", "cache"]
    assert call(*command) == f"{cache}\n0 models, 0.0 MiB of 8192.0 MiB\n"
    weight_of(model)
    mapped = relay_vm.InferenceSession(model)
    assert f"{model}\n1 model, " in call(*command)
    assert call(*command, "clear").startswith("removed 1 model, ")
    assert [path.name for path in cache.iterdir()] == ["lock"]
    assert mapped.run(None, {"x": f32([1, 2])})[0].tolist() == [2, 3]
    cache.chmod(0o777)
    with pytest.raises(CommandError, match="others can write to it"):
        call(*command, "clear")


def test_a_language_model_starts_again_without_the_compiler(tmp_path):
    (folder := tmp_path / "decoder").mkdir()
    write_folder(folder, True)
    tokens = list(relay_vm.LanguageModel(folder).generate([5, 17], 4, stop_tokens=[]))
    script = f"""import sys, relay_vm
print(list(relay_vm.LanguageModel({str(folder)!r}).generate([5, 17], 4, stop_tokens=[])))
print("relay_vm._compiler" in sys.modules)"""
    assert call(sys.executable, "-c", script) == f"{tokens}\nFalse\n"
