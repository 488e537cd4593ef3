"""relay_vm.onnxruntime, with ONNX Runtime as the oracle. A test that takes `ort` runs on both."""

import json
import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import assert_matches, f32, onnx_model

import relay_vm
import relay_vm.onnxruntime as ours
from tools.benchmarks.peers import import_onnxruntime

real = import_onnxruntime()
errors = ours.capi.onnxruntime_pybind11_state

SHIFT = onnx_model("""g (float[n, 2] x, float[2] w) => (float[n, 2] y, float[n, 2] z) <float[2] w = {1, 2}> {
    y = Add(x, w)
    z = Neg(x)
}""").SerializeToString()
X = f32([[10, 20], [30, 40]])
Y = f32([[11, 22], [31, 42]])
ENDLESS = onnx_model("""g (float[1] x, int64 n) => (float[1] y) {
    y = Loop(n, , x) <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] e) {
        d = Identity(c)  e = Sin(a) }>
}""").SerializeToString()


@pytest.fixture(scope="module", params=[ours, real], ids=["ours", "oracle"])
def ort(request):
    return request.param


@pytest.fixture(scope="module")
def session(ort):
    return ort.InferenceSession(SHIFT)


def error(ort, name):
    return getattr(ort.capi.onnxruntime_pybind11_state, name)


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def attributes(value):
    public = {name: getattr(value, name) for name in dir(value) if name[0] != "_"}
    return {
        name: int(v) if hasattr(v, "value") else v for name, v in public.items() if not callable(v)
    }


def save_with_external_weight(folder, weight):
    model = onnx_model("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(f32(weight), "w"))
    folder.mkdir(exist_ok=True)
    onnx.save(
        model, folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
    )
    return folder / "m.onnx"


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_defaults(name):
    assert attributes(getattr(ours, name)()) == attributes(getattr(real, name)())


def test_enumerations_and_exceptions_have_the_same_names():
    for name in [
        "ExecutionMode",
        "ExecutionOrder",
        "GraphOptimizationLevel",
        "OrtAllocatorType",
        "OrtMemType",
    ]:
        mine, theirs = (
            {k: int(v) for k, v in getattr(m, name).__members__.items()} for m in (ours, real)
        )
        assert mine == theirs
    native = vars(real.capi.onnxruntime_pybind11_state)
    names = [k for k, v in native.items() if isinstance(v, type) and issubclass(v, Exception)]
    assert names and all(issubclass(getattr(errors, name), relay_vm.Error) for name in names)
    assert relay_vm.InferenceSession is ours.capi.onnxruntime_inference_collection.InferenceSession


def test_a_model_is_described_alike_when_compiled_and_when_cached(cache):
    model = onnx_model("""g (float[n, 2] x, double[?, 3] u, int64[2] k, float[2] w)
            => (float[a, b] y, float[?, ?] z, float[] v, int64[2] same) <float[2] w = {1, 2}> {
        y = Add(x, w)  z = Relu(x)  v = Neg(x)  same = Identity(k) }""")
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "?"
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
    model.doc_string, model.graph.doc_string = "a model", "a graph"
    onnx.helper.set_model_props(model, {"character": "a\n中\n "})

    def description(module):
        one = module.InferenceSession(model.SerializeToString())
        ports = [one.get_inputs(), one.get_outputs(), one.get_overridable_initializers()]
        return [*map(described, ports), attributes(one.get_modelmeta()), one.get_provider_options()]

    assert description(ours) == description(ours) == description(real)
    assert len(list(cache.glob("*.rvm"))) == 1


def test_what_libraries_read_from_a_session(ort, tmp_path):
    (tmp_path / "m.onnx").write_bytes(SHIFT)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    one = ort.InferenceSession(tmp_path / "m.onnx", sess_options=options, providers=providers)
    options.intra_op_num_threads = 5
    assert (one._model_path, one._model_bytes) == (str(tmp_path / "m.onnx"), None)
    assert one._sess_options.intra_op_num_threads == 1
    assert (
        one.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    )
    one.get_inputs()[0].shape[0] = 1
    assert one.get_inputs()[0].shape == ["n", 2]
    assert one.get_modelmeta().version == 2**63 - 1
    with pytest.raises(RuntimeError):
        options.get_session_config_entry("absent")
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        one.set_providers(["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert one.get_providers() == ["CPUExecutionProvider"] and ort.get_device() == "CPU"


def test_inputs_may_be_lists_views_or_values(ort, session):
    wide = np.repeat(X, 2, axis=1)
    for x in [
        X.tolist(),
        list(X),
        np.asfortranarray(X),
        wide[:, ::2],
        ort.OrtValue.ortvalue_from_numpy(X),
    ]:
        assert_matches(session.run(["y"], {"x": x}), [Y])
    assert_matches(session.run(["z", "y"], {"x": X, "unused": None}), [-X, Y])


def test_a_constant_output_is_the_callers_own(ort, cache):
    model = onnx_model(
        "g (float[2] x) => (float[2] y, float[2] c) <float[2] c = {1, 2}> { y = Neg(x) }"
    )
    for _ in range(2):
        one = ort.InferenceSession(model.SerializeToString())
        one.run(["c"], {"x": X[0]})[0][:] = 9
        assert_matches(one.run(["c"], {"x": X[0]}), [f32([1, 2])])


@pytest.mark.parametrize(
    ("outputs", "feed"),
    [
        (None, {"x": X.astype(np.float64)}),
        (None, {"x": X[0]}),
        (None, {"x": X, "q": X}),
        (None, {"x": X, "w": X}),
        (["q"], {"x": X}),
    ],
)
def test_a_wrong_argument(ort, session, outputs, feed):
    with pytest.raises(error(ort, "InvalidArgument")) as raised:
        session.run(outputs, feed)
    assert not isinstance(raised.value, error(ort, "Fail"))


def test_other_failures_have_their_classes(ort, session, tmp_path):
    with pytest.raises(ValueError, match="x"):
        session.run(None, {})
    unknown = onnx_model("g (float[2] x) => (float[2] y) { y = Foo(x) }").SerializeToString()
    (page := tmp_path / "page.onnx").write_text("<html>Not found</html>")
    (pointer := tmp_path / "pointer.onnx").write_text(
        "version https://git-lfs.github.com/spec/v1\n"
    )
    for model, name in [
        (tmp_path / "absent.onnx", "NoSuchFile"),
        (b"junk", "InvalidProtobuf"),
        (page, "InvalidProtobuf"),
        (pointer, "InvalidProtobuf"),
        (unknown, "InvalidGraph"),
    ]:
        with pytest.raises(error(ort, name)):
            ort.InferenceSession(model)
    add = onnx_model("g (float[n] a, float[m] b) => (float[n] y) { y = Add(a, b) }")
    with pytest.raises(error(ort, "Fail")):
        ort.InferenceSession(add.SerializeToString()).run(None, {"a": X[0], "b": X.ravel()})


def test_an_initializer_may_be_fed(session):
    assert_matches(session.run(["y"], {"x": X, "w": f32([5, 6])}), [X + f32([5, 6])])
    assert_matches(session.run(["y"], {"x": X}), [Y])


def test_an_initializer_is_not_fed_to_a_model_that_has_changed(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(SHIFT)
    one = ours.InferenceSession(path)
    path.write_bytes(SHIFT.replace(b"Add", b"Sub"))
    with pytest.raises(errors.Fail, match="has changed since the session was made"):
        one.run(None, {"x": X, "w": X[0]})


def test_free_dimensions(ort, cache):
    model = onnx_model("g (float[n, m] x) => (float[n, m] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_FEATURE"
    for rows in [2, 3]:
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", rows)
        options.add_free_dimension_override_by_name("absent", 9)
        options.add_free_dimension_override_by_denotation("Data_Feature", 2)
        one = ort.InferenceSession(model.SerializeToString(), options)
        assert one.get_inputs()[0].shape == one.get_outputs()[0].shape == [rows, 2]
    with pytest.raises(error(ort, "InvalidArgument")):
        one.run(None, {"x": X})


def test_options_give_initializers_and_external_data(ort, tmp_path, cache):
    path = save_with_external_weight(tmp_path / "a", [1, 1])

    def weight(model, method, *arguments):
        options = ort.SessionOptions()
        getattr(options, method)(*arguments)
        return ort.InferenceSession(model, options).run(None, {"x": f32([0, 0])})[0].tolist()

    for number in [2, 3]:
        array = f32([number, 4])
        value = ort.OrtValue.ortvalue_from_numpy(array)
        folder = str(save_with_external_weight(tmp_path / str(number), array).parent)
        entry = "session.model_external_initializers_file_folder_path"
        assert [
            weight(path, "add_initializer", "w", value),
            weight(path.read_bytes(), "add_external_initializers", ["w"], [value]),
            weight(
                path.read_bytes(),
                "add_external_initializers_from_files_in_memory",
                ["w.bin"],
                [array.tobytes()],
                [8],
            ),
            weight(path.read_bytes(), "add_session_config_entry", entry, folder),
            weight(path, "add_session_config_entry", entry, folder),
        ] == [[number, 4]] * 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda o: setattr(o, "optimized_model_filepath", "out.onnx"), "optimized_model_filepath"),
        (lambda o: o.add_session_config_entry("ep.context_enable", "1"), "writes a compiled model"),
        (
            lambda o: o.add_session_config_entry("session.set_denormal_as_zero", "1"),
            "smallest floats",
        ),
        (lambda o: o.register_custom_ops_library("ops.so"), "custom operators"),
        (
            lambda o: o.add_initializer("w", ours.OrtValue.ortvalue_from_numpy(X)),
            r"'w' is float32 of shape",
        ),
        (lambda o: o.add_free_dimension_override_by_name("n", -1), "cannot have the size -1"),
    ],
)
def test_what_cannot_be_honoured_is_refused(change, message):
    with pytest.raises(relay_vm.Error, match=message):
        change(options := ours.SessionOptions())
        ours.InferenceSession(SHIFT, options)


def test_a_compiled_model_refuses_overrides():
    options = ours.SessionOptions()
    options.add_free_dimension_override_by_name("n", 1)
    with pytest.raises(relay_vm.Error, match="only for an ONNX model"):
        ours.InferenceSession(relay_vm.compile(SHIFT), options)


def test_terminate_ends_runs_until_it_is_cleared(ort):
    one, options = ort.InferenceSession(ENDLESS), ort.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    for steps in [2**62, 1]:
        with pytest.raises(error(ort, "Fail")):
            one.run(None, {"x": f32([1]), "n": np.array(steps)}, options)
    options.terminate = False
    assert_matches(one.run(None, {"x": f32([1]), "n": np.array(1)}, options), [np.sin(f32([1]))])


def test_run_async(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    one, answers = ort.InferenceSession(SHIFT, options), queue.Queue()
    one.run_async(["y"], {"x": X}, lambda *answer: answers.put(answer), "mine")
    outputs, *rest = answers.get(timeout=60)
    assert_matches(outputs, [Y])
    assert rest == ["mine", ""]
    one.run_async(["y"], {"x": X[0]}, lambda *answer: answers.put(answer), None)
    outputs, _, message = answers.get(timeout=60)
    assert not outputs and message


def test_values(ort, session):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 2], "tensor(float)", 1)
    assert (value.data_ptr(), value.device_name()) == (array.ctypes.data, "cpu")
    value.update_inplace(-X)
    [z] = session.run_with_ort_values(["z"], {"x": value})
    assert_matches([array, z.numpy(), np.from_dlpack(z)], [-X, X, X])
    assert ort.OrtValue.from_dlpack(array).data_ptr() == array.ctypes.data
    assert (
        ort.OrtValue.ortvalue_from_shape_and_type(
            [3], onnx.TensorProto.INT64
        ).tensor_size_in_bytes()
        == 24
    )
    bits = np.zeros(2, np.uint16)
    assert (
        ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, 16).data_type() == "tensor(bfloat16)"
    )
    with pytest.raises(RuntimeError):
        ort.OrtValue.ortvalue_from_numpy(array, "cuda")
    with pytest.raises(RuntimeError):
        value.update_inplace(X[0])


def test_a_binding_reads_and_writes_buffers(session):
    x, y = np.zeros_like(X), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    x[:] = X
    session.run_with_iobinding(binding)
    assert_matches([y, *binding.copy_outputs_to_cpu()], [Y, -X, Y])
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data

    binding.bind_output("y", "cpu", 0, np.float32, [1, 2], y.ctypes.data)
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    with pytest.raises(RuntimeError):
        binding.bind_cpu_input("q", X)
    binding.clear_binding_outputs()
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


def test_a_bound_value_carries_state_from_run_to_run(ort, session):
    state = ort.OrtValue.ortvalue_from_numpy(X.copy())
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert_matches([state.numpy()], [X + f32([3, 6])])


def test_a_profile_is_a_trace(ort, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "p")
    one = ort.InferenceSession(SHIFT, options)
    for _ in range(2):
        one.run(None, {"x": X})
    path = Path(one.end_profiling())
    events = json.loads(path.read_text())
    assert list(tmp_path.iterdir()) == [path] and one.end_profiling() == ""
    assert [event["name"] for event in events].count("model_run") == 2
    assert any("add" in e["args"]["op_name"].lower() for e in events if e["cat"] == "Node")
    ort.InferenceSession(SHIFT, options)  # One that is dropped writes its file too.
    assert len(list(tmp_path.iterdir())) == 2


def test_set_seed_chooses_the_random_numbers():
    model = onnx_model("g (float[8] x) => (float[8] y) { y = RandomUniformLike(x) }")
    executable = relay_vm.compile(model)

    def draw(seed):
        ours.set_seed(seed)
        return (
            ours.InferenceSession(executable).run(None, {"x": np.zeros(8, np.float32)})[0].tolist()
        )

    assert draw(5) == draw(5) != draw(0)


UNRANKED = onnx_model("""g (float[] x, seq(float[]) s, float[1] w) => (float[] y, int64[k] shape) <float[1] w = {1}> {
    y = Add(x, w)
    joined = ConcatFromSequence<axis = 0>(s)
    shape = Shape(joined)
}""").SerializeToString()


def test_an_input_without_a_rank_takes_any(ort):
    session = ort.InferenceSession(UNRANKED)
    assert described(session.get_inputs()) == [
        ("x", "tensor(float)", []),
        ("s", "seq(tensor(float))", []),
    ]
    assert described(session.get_outputs()) == [
        ("y", "tensor(float)", []),
        ("shape", "tensor(int64)", ["k"]),
    ]
    for x in (X, X[0], X[:1], X[None]):
        shape = np.int64(np.concatenate([x, x]).shape)
        assert_matches(session.run(None, {"x": x, "s": [x, x]}), [x + 1, shape])
    assert_matches(session.run(["y"], {"x": X, "s": [X[0]], "w": f32([5])}), [X + 5])
    with pytest.raises(ValueError, match="x"):
        session.run(None, {})


def test_a_rank_that_the_model_cannot_take_fails_only_its_run(ort):
    model = onnx_model("g (float[] x) => (float[] y) { y = Softmax<axis = 1>(x) }")
    session = ort.InferenceSession(model.SerializeToString())
    with pytest.raises((error(ort, "Fail"), error(ort, "RuntimeException")), match="axis"):
        session.run(None, {"x": X[0]})
    assert_matches(session.run(None, {"x": f32([[3, 3]])}), [f32([[0.5, 0.5]])])


def test_only_known_ranks_give_an_executable():
    with pytest.raises(relay_vm.Error, match="'x' declares no rank"):
        _ = ours.InferenceSession(UNRANKED).executable
    session = ours.InferenceSession(UNRANKED, input_shapes={"x": [2], "s": [None]})
    assert session.executable.functions["main"].inputs[0].type.shape == (2,)
