"""A time limit ends a run inside one long kernel. Left alone, each of these would take hours."""

import pytest

PROGRAMS = {
    "convolution": (
        "Tensor[(1, 4, 2000, 2000), float32]",
        "nn.conv2d(%x, %x, padding=[1000, 1000], channels=1, kernel_size=[2000, 2000])",
    ),
    "attention": (
        "Tensor[(1, 2000000, 4), float32]",
        """nn.batch_matmul(nn.softmax(nn.batch_matmul(%x, %x, transpose_b=True)), %x,
                           transpose_b=False)""",
    ),
    "pool": (
        "Tensor[(1, 1, 4000, 4000), float32]",
        "nn.avg_pool2d(%x, pool_size=[2000, 2000])",
    ),
    "row sums": ("Tensor[(4000000, 1), float32]", "sum(abs(%x - transpose(%x)), axis=[1])"),
    "whole sum": ("Tensor[(4000000, 1), float32]", "sum(abs(%x - transpose(%x)))"),
}


@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_timeout_ends_a_long_kernel_on_one_thread(relay, kind):
    executable = relay.compile("def @main(%x: {}) {{ {} }}".format(*PROGRAMS[kind]))
    flags = ["--fill", "ones", "--threads", "1", "--timeout", "0.05"]
    assert "timeout" in relay.refusal(relay.vm, "run", executable, *flags)


@pytest.mark.parametrize("kind", ["convolution", "pool"])
def test_a_timeout_ends_a_long_operator_in_the_interpreter(relay, kind):
    source = relay.save("def @main(%x: {}) {{ {} }}".format(*PROGRAMS[kind]))
    flags = ["--interpret", "--fill", "ones", "--timeout", "0.05"]
    assert "timeout" in relay.refusal(relay.relayc, source, *flags)


@pytest.mark.parametrize(
    ("body", "polls"), [("scatter_nd(%x, %i, %rows)", False), ("cumsum(%x, axis=0)", True)]
)
def test_an_update_in_place_is_never_left_half_done(relay, body, polls):
    """A kernel polls for cancellation with a volatile load."""
    program = f"""def @main(%x: Tensor[(n, m), float32], %i: Tensor[(1, k), int64],
                            %rows: Tensor[(k, m), float32]) {{ {body} }}"""
    assert ("load volatile" in relay.relayc(relay.save(program), "--emit", "llvm")) == polls
