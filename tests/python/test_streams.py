"""Streams: state that stays in the VM from call to call."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from tiny_decoder import STATE, Oracle, decoder_model

import relay_vm

TEXT = [int(token) for token in np.random.default_rng(1).integers(0, 300, 330)]

# A streaming convolution, which keeps its last two samples, and a running total for each row.
FILTER = """
def @main(%x: Tensor[(batch, n), float32], %tail: Tensor[(batch, 2), float32], %total: Tensor[(batch), float32],
          output_names=["y", "new_tail", "new_total"]) {
  let %all = concatenate((%tail, %x), axis=1);
  let %y = strided_slice(%all, begin=[2], end=[1000], axes=[1]) - strided_slice(%all, begin=[0], end=[-2], axes=[1]);
  (%y + expand_dims(%total, axis=1), strided_slice(%all, begin=[-2], end=[1000], axes=[1]), %total + sum(%x, axis=1))
}"""
FILTER_STATE = ["tail=new_tail", "total=new_total"]


@pytest.fixture(scope="module", params=[True, False], ids=["fused", "plain"])
def decoder(request):
    model = decoder_model(request.param)
    return model, relay_vm.compile(model, state=STATE), Oracle(model)


def feed(stream, *texts):
    return stream(np.array(texts), np.ones((len(texts), stream.length + len(texts[0])), np.int64))


def assert_continues(stream, oracle, text, tolerance=2e-4):
    """Gives the stream the part of the text that it lacks."""
    held = stream.length
    np.testing.assert_allclose(
        feed(stream, text[held:]), oracle.logits(text)[:, held:], atol=tolerance
    )


@pytest.mark.parametrize("engine", ["compiled", "float16", "-O0", "interpreter"])
def test_pieces_give_the_logits_of_the_whole_text(decoder, engine):
    model, executable, oracle = decoder
    if engine == "interpreter":
        stream, ends = relay_vm.interpreter(model, state=STATE).start(), [3, 4, 6]
    else:
        options = {"float16": {"cache": "float16"}, "-O0": {"opt_level": 0}}.get(engine)
        executable = relay_vm.compile(model, state=STATE, **options) if options else executable
        stream, ends = (
            relay_vm.VirtualMachine(executable).start(),
            [5, 6, 140, 141, 148, 180, 329, 330],
        )
    for end in ends:
        assert_continues(stream, oracle, TEXT[:end], 0.1 if engine == "float16" else 1e-3)
        assert stream.length == end


def test_copies_and_cuts_leave_other_streams_alone(decoder):
    _, executable, oracle = decoder
    first = relay_vm.VirtualMachine(executable).start()
    feed(first, TEXT[:20])
    second, third = first.copy(), first.copy()
    second.cut(10)
    assert_continues(second, oracle, TEXT[:10] + TEXT[50:55])
    assert_continues(first, oracle, TEXT[:25])
    assert_continues(third, oracle, TEXT[:20] + TEXT[70:72])
    assert_continues(first, oracle, TEXT[:26])
    first.cut(0)
    assert feed(first, TEXT[:3], TEXT[5:8]).shape == (2, 3, 300)
    with pytest.raises(relay_vm.Error, match="cannot cut a stream of length 3 back to 4"):
        first.cut(4)
    with pytest.raises(relay_vm.Error, match=r"the stream holds its 'past_key_values\.0\.key' as"):
        feed(first, TEXT[:1])


def test_copies_may_run_on_other_threads(decoder):
    _, executable, oracle = decoder
    start = relay_vm.VirtualMachine(executable).start()
    feed(start, TEXT[:20])
    start.cut(15)

    def go_on(offset):
        stream = relay_vm.Stream(
            machine := relay_vm.VirtualMachine(executable, 1), machine["copy_stream"](start.closure)
        )
        for end in range(1, 9):
            assert_continues(stream, oracle, TEXT[:15] + TEXT[offset : offset + end])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(go_on, range(30, 110, 10)))


def test_a_call_that_fails_leaves_the_stream_as_it_was(decoder):
    _, executable, oracle = decoder
    stream = relay_vm.VirtualMachine(executable, max_memory=1 << 20).start()
    feed(stream, TEXT[:7])
    for tokens, cause in [([300], "out of range"), (TEXT + TEXT[:250], "memory limit")]:
        with pytest.raises(relay_vm.Error, match=cause):
            feed(stream, tokens)
    assert_continues(stream, oracle, TEXT[:9])


def test_a_padded_batch():
    model = decoder_model(fused=True)
    stream = relay_vm.VirtualMachine(relay_vm.compile(model, state=STATE)).start()
    mask = np.array([[1, 1, 1, 1], [1, 1, 0, 0]])
    stream(attention_mask=mask, input_ids=np.array([TEXT[:4], [*TEXT[10:12], 0, 0]]))
    got = stream(
        np.array([TEXT[4:5], TEXT[12:13]]), np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
    )
    for row, text in enumerate([TEXT[:5], TEXT[10:13]]):
        np.testing.assert_allclose(got[row, 0], Oracle(model).logits(text)[0, -1], atol=1e-3)


@pytest.mark.parametrize("engine", ["compiled", "interpreter"])
def test_state_that_is_replaced(engine):
    options = {"state": FILTER_STATE}
    compiled = engine == "compiled"
    machine = (
        relay_vm.VirtualMachine(relay_vm.compile(FILTER, **options))
        if compiled
        else relay_vm.interpreter(FILTER, **options)
    )
    stream = machine.start()
    assert stream([[1, 2, 4], [0, 0, 1]]).tolist() == [[1, 2, 3], [0, 0, 1]]
    saved = stream.copy()
    assert stream([[8], [1]]).tolist() == [[13], [2]]
    assert saved([[2], [0]]).tolist() == [[7], [1]]
    with pytest.raises(relay_vm.Error, match="each call replaces the state 'tail'"):
        stream.cut(1)
    stream.cut(0)
    assert stream([[5]]).tolist() == [[5]]
    tail = np.array([[1, 2]], np.float32)
    given = machine.start(tail, total=[100])
    tail[:] = 0
    assert given([[5, 5]]).tolist() == [[104, 103]]


def test_a_relay_program_starts_a_stream_of_an_imported_model(machine, tmp_path):
    model = decoder_model(fused=True)
    onnx.save(model, tmp_path / "model.onnx")
    program = f"""import "{tmp_path}/model.onnx" as @model with state "{STATE}"
      def @feed(%stream, %ids: Tensor[(1, n), int64]) {{
        dim held = size_from(stream_length(%stream));
        %stream(%ids, ones(shape=[1, held + n], dtype="int64"))
      }}
      def @main(%first: Tensor[(1, ?), int64], %next: Tensor[(1, ?), int64]) {{
        let %stream = @model_start();
        @feed(%stream, %first);
        let %other = copy_stream(%stream);
        cut_stream(%other, 2);
        (@feed(%other, %next), @feed(%stream, %next))
      }}"""
    cut, whole = machine(program).run([TEXT[:4]], [TEXT[4:5]])
    np.testing.assert_allclose(cut, Oracle(model).logits(TEXT[:2] + TEXT[4:5])[:, -1:], atol=1e-3)
    np.testing.assert_allclose(whole, Oracle(model).logits(TEXT[:5])[:, -1:], atol=1e-3)


def test_listings_of_streams_run_again():
    listing = relay_vm.compile(FILTER, state=FILTER_STATE, emit="optimized")
    module = {}
    exec(relay_vm.to_python(FILTER, state=FILTER_STATE), module)
    for functions in [relay_vm.VirtualMachine(relay_vm.compile(listing)), module]:
        stream = functions["start"]()
        stream(np.float32([[1, 2, 4]]))
        assert functions["copy_stream"](stream)(np.float32([[8]])).tolist() == [[13]]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("tail", "written INPUT=OUTPUT"),
        ("t*=new_tail", "one \\* on each side"),
        ("head=y", "no input fits"),
        ("t*=old_t*", 'needs the output "old_tail"'),
        ("total=y", "must be a tensor of one type"),
        (["tail=y", "tail=new_tail"], "tied twice"),
    ],
)
def test_a_mistaken_state_is_refused(state, message):
    with pytest.raises(relay_vm.Error, match=message):
        relay_vm.compile(FILTER, state=state)
