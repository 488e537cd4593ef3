"""What the graph passes promise: which kernels run, and that the values stay NumPy's."""

import json

import numpy as np
import pytest
from harness import assert_matches


def normal(*shape):
    return np.random.default_rng(list(shape)).standard_normal(shape).astype(np.float32)


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def convolve(x, weights):
    """NCHW by OIHW, padded to keep the size."""
    reach = weights.shape[-1] // 2
    padded = np.pad(x, [(0, 0), (0, 0), (reach, reach), (reach, reach)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, weights)


@pytest.fixture
def run(relay):
    """run(model, inputs, **weights) gives the results, and the source operators of each kernel that ran."""

    def compile_and_profile(model, inputs, **weights):
        flags = []
        if weights:
            np.savez(relay.folder / "weights.npz", **weights)
            flags = ["--params", "weights.npz"]
        executable = relay.compile(model, *flags)
        np.savez(relay.folder / "inputs.npz", **inputs)
        profile = json.loads(
            relay.vm("profile", executable, "-i", "inputs.npz", "--runs", 1, "--json")
        )
        kernels = [
            kernel["operators"]
            for kernel in profile["kernels"]
            for _ in range(round(kernel["calls"]))
        ]
        return relay.run(executable, inputs), sorted(kernels)

    return compile_and_profile


def test_a_product_takes_its_bias_activation_and_residual(run):
    x, w, b = normal(5, 8), normal(8, 8), normal(8)
    results, kernels = run(
        """def @main(%x: Tensor[(?, 8), float32], %w: Tensor[(8, 8), float32], %b: Tensor[(8), float32]) {
             %y = nn.dense(%x, %w, units=None) + %b;
             %y * sigmoid(%y) - %x
           }""",
        {"x": x},
        w=w,
        b=b,
    )
    y = x @ w.T + b
    assert_matches(results, [y / (1 + np.exp(-y)) - x])
    assert kernels == [["nn.dense", "add", "sigmoid", "multiply", "subtract"]]


def test_a_value_that_is_also_a_result_ends_the_epilogue(run):
    x, w = normal(5, 8), normal(4, 8)
    results, kernels = run(
        """def @main(%x: Tensor[(5, 8), float32], %w: Tensor[(4, 8), float32]) {
             %y = nn.relu(nn.dense(%x, %w, units=None));
             (%y, exp(%y))
           }""",
        {"x": x},
        w=w,
    )
    y = np.maximum(x @ w.T, 0)
    assert_matches(results, [y, np.exp(y)])
    assert kernels == [["exp"], ["nn.dense", "nn.relu"]]


def test_a_normalisation_written_out_is_one_kernel(run):
    x = normal(3, 7, 40)
    results, kernels = run(
        """def @main(%x: Tensor[(?, ?, 40), float32]) {
             %centred = %x - mean(%x, axis=[2], keepdims=True);
             %centred / sqrt(mean(%centred * %centred, axis=[2], keepdims=True) + 0.001f)
           }""",
        {"x": x},
    )
    assert_matches(
        results, [(x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 0.001)]
    )
    assert len(kernels) == 1


def test_a_reduction_is_not_repeated_for_each_row(run):
    x = normal(30, 20)
    results, kernels = run(
        "def @main(%x: Tensor[(30, 20), float32]) { %x - mean(%x, axis=[0], keepdims=True) }",
        {"x": x},
    )
    assert_matches(results, [x - x.mean(0)])
    assert kernels == [["mean"], ["subtract"]]


def test_a_residual_block_changes_layout_only_at_its_ends(run):
    x, w1, w2 = normal(2, 8, 6, 5), normal(8, 8, 3, 3), normal(8, 8, 1, 1)
    gamma, beta, mean = normal(3, 8)
    variance = normal(8) ** 2 + 0.5
    results, kernels = run(
        """def @main(%x: Tensor[(?, 8, 6, 5), float32], %w1: Tensor[(8, 8, 3, 3), float32],
                     %w2: Tensor[(8, 8, 1, 1), float32], %gamma: Tensor[(8), float32], %beta: Tensor[(8), float32],
                     %mean: Tensor[(8), float32], %variance: Tensor[(8), float32]) {
             %0 = nn.batch_norm(nn.conv2d(%x, %w1, padding=[1, 1]), %gamma, %beta, %mean, %variance);
             %1 = nn.relu(%0.0);
             nn.conv2d(%1, %w2) + %1
           }""",
        {"x": x},
        w1=w1,
        w2=w2,
        gamma=gamma,
        beta=beta,
        mean=mean,
        variance=variance,
    )
    channel = (slice(None), None, None)
    y = (convolve(x, w1) - mean[channel]) / np.sqrt(variance[channel] + 1e-5) * gamma[
        channel
    ] + beta[channel]
    y = np.maximum(y, 0)
    assert_matches(results, [convolve(y, w2) + y])
    assert len(kernels) == 4
    assert ["nn.conv2d", "nn.batch_norm", "nn.relu"] in kernels


ATTENTION = """
def @main(%q: Tensor[(b, m, 16), float32], %k: Tensor[(b, n, 16), float32], %v: Tensor[(b, n, 8), float32],
          %mask: Tensor[(?, ?), float32]) {
  %weights = nn.softmax(nn.batch_matmul(%q, %k, transpose_b=True) * 0.25f + %mask);
  nn.batch_matmul(%weights, %v)
}"""


@pytest.mark.parametrize(
    ("mask_shape", "is_fused"), [((5, 9), True), ((1, 9), False), ((5, 1), False)]
)
def test_attention_is_one_kernel_unless_an_unknown_size_broadcasts(run, mask_shape, is_fused):
    q, k, v, mask = normal(2, 5, 16), normal(2, 9, 16), normal(2, 9, 8), normal(*mask_shape)
    results, kernels = run(ATTENTION, {"q": q, "k": k, "v": v, "mask": mask})
    assert_matches(results, [softmax(q @ k.transpose(0, 2, 1) * 0.25 + mask) @ v])
    assert (len(kernels) == 1) == is_fused


def test_attention_reads_values_that_are_projected_after_its_scores(run):
    q, k, x, w = normal(3, 5, 8), normal(3, 7, 8), normal(7, 3, 6), normal(4, 6)
    results, kernels = run(
        """def @main(%q: Tensor[(3, 5, 8), float32], %k: Tensor[(3, 7, 8), float32],
                     %x: Tensor[(7, 3, 6), float32], %w: Tensor[(4, 6), float32]) {
             %p = nn.softmax(nn.batch_matmul(%q, %k, transpose_b=True));
             %v = transpose(nn.dense(%x, %w, units=None), axes=[1, 0, 2]);
             nn.batch_matmul(%p, %v)
           }""",
        {"q": q, "k": k, "x": x},
        w=w,
    )
    assert_matches(results, [softmax(q @ k.swapaxes(1, 2)) @ (x @ w.T).swapaxes(0, 1)])
    assert len(kernels) == 2


def test_a_softmax_across_rows_is_not_quadratic(run):
    x = normal(50, 3)
    results, kernels = run(
        "def @main(%x: Tensor[(?, 3), float32]) { nn.softmax(%x, axis=0) }", {"x": x}
    )
    assert_matches(results, [softmax(x, 0)])
    assert len(kernels) > 1


def test_shape_arithmetic_leaves_no_kernel(run):
    x = normal(3, 4, 6)
    results, kernels = run(
        """def @main(%x: Tensor[(?, ?, 6), float32]) {
             %shape = shape_of(%x, dtype="int64");
             %rows = take(%shape, 0) * take(%shape, 1);
             dyn.reshape(%x, stack((%rows, 2i64, 3i64)), newshape=[])
           }""",
        {"x": x},
    )
    assert_matches(results, [x.reshape(12, 2, 3)])
    assert kernels == []


def test_params_bind_under_the_names_that_tvm_prefixes_and_fix_named_sizes(relay):
    np.savez(relay.folder / "weights.npz", **{"0.bias": normal(3)})
    model = "def @main(%x: Tensor[(n), float32], %v0.bias: Tensor[(n), float32]) { %x + %v0.bias }"
    executable = relay.compile(model, "--params", "weights.npz")
    assert "@main(%x: Tensor[(3), float32])" in relay.vm("info", executable)
    assert_matches(relay.run(executable, [normal(3)]), [2 * normal(3)])


@pytest.mark.parametrize(
    ("tensors", "complaint"),
    [
        ({"w": normal(4)}, "must be Tensor[(3), float32]"),
        ({"W": normal(3)}, "its parameters are: w"),
    ],
)
def test_params_that_do_not_fit_are_refused(relay, tensors, complaint):
    np.savez(relay.folder / "weights.npz", **tensors)
    model = "def @main(%w: Tensor[(3), float32]) { %w }"
    assert complaint in relay.refusal(relay.compile, model, "--params", "weights.npz")


def test_a_cache_that_grows_along_an_inner_axis_is_carried_with_that_axis_first(relay):
    model = """
    def @attend(%left: int32, %q: Tensor[(3, 1, 8), float32], %cache: Tensor[(3, ?, 8), float32])
        -> (Tensor[(3, 1, 8), float32], Tensor[(3, ?, 8), float32]) {
      if (%left == 0) { (%q, %cache) } else {
        let %grown = concatenate((%cache, %q), axis=1);
        let %weights = nn.softmax(nn.batch_matmul(%q, %grown, transpose_b=True));
        @attend(%left - 1, nn.batch_matmul(%weights, %grown), %grown)
      }
    }
    def @main(%n: int32, %q: Tensor[(3, 1, 8), float32], %cache: Tensor[(3, ?, 8), float32]) {
      @attend(%n, %q, %cache)
    }"""
    executable = relay.compile(model)
    assert "Tensor[(?, 3, 8), float32]" in relay.vm("disasm", executable)
    for steps, length in [(0, 2), (1, 0), (20, 2)]:
        q, cache = normal(3, 1, 8), normal(3, length, 8)
        results = relay.run(executable, [np.int32(steps), q, cache])
        for _ in range(steps):
            cache = np.concatenate([cache, q], 1)
            q = softmax(q @ cache.transpose(0, 2, 1)) @ cache
        assert_matches(results, [q, cache])


@pytest.mark.parametrize(
    ("sizes", "stride", "channels"), [("?, 61, 50", 2, 173), ("2, ?, ?", 1, 136)]
)
def test_a_large_depthwise_convolution_runs_inside_the_pointwise_one(run, sizes, stride, channels):
    x, taps = normal(2, 61, 50, channels), normal(channels, 1, 3, 3)
    bias, mix = normal(channels), normal(21, channels, 1, 1)
    results, kernels = run(
        f"""def @main(%x: Tensor[({sizes}, {channels}), float32], %bias: Tensor[({channels}), float32],
                      %taps: Tensor[({channels}, 1, 3, 3), float32], %mix: Tensor[(21, {channels}, 1, 1), float32]) {{
              %0 = nn.conv2d(%x, %taps, groups={channels}, padding=[1, 1], strides=[{stride}, {stride}], data_layout="NHWC");
              negative(nn.conv2d(nn.relu(%0 + %bias), %mix, data_layout="NHWC"))
            }}""",
        {"x": x},
        taps=taps,
        bias=bias,
        mix=mix,
    )
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[
        :, ::stride, ::stride
    ]
    between = np.maximum(np.einsum("nhwcij,cij->nhwc", windows, taps[:, 0]) + bias, 0)
    assert_matches(results, [-between @ mix[:, :, 0, 0].T])
    assert len(kernels) == 1
