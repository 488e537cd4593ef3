"""An ONNX loop that changes a slice of its state on each trip keeps one copy of that state."""

import numpy as np
import pytest
from harness import assert_matches, i64, onnx_model

ROWS, WIDTH = 2048, 1024
UPDATES = {
    "ScatterND": "at = Reshape(i, one_one)  row = Reshape(v, one_row)  next = ScatterND(x, at, row)",
    "ScatterElements": "at = Expand(i, one_row)  row = Reshape(v, one_row)"
    "  next = ScatterElements<axis = 0>(x, at, row)",
    "TensorScatter": "at = Reshape(i, first)  row = Reshape(v, one_slice)  cache = Reshape(x, cache_shape)"
    "  written = TensorScatter(cache, row, at)  next = Reshape(written, shape)",
}


@pytest.mark.parametrize("element", ["float", "float16"])
@pytest.mark.parametrize("operator", UPDATES)
def test_a_loop_updates_its_state_in_place(relay, operator, element):
    dtype = np.dtype(np.float32 if element == "float" else np.float16)
    state = f"{element}[{ROWS}, {WIDTH}]"
    model = onnx_model(
        f"""g (int64 trips, {element}[{WIDTH}] v, {element} fill) => ({element}[{ROWS}] y) {{
          shape = Constant<value_ints = [{ROWS}, {WIDTH}]>()
          cache_shape = Constant<value_ints = [1, {ROWS}, {WIDTH}]>()
          one_row = Constant<value_ints = [1, {WIDTH}]>()
          one_slice = Constant<value_ints = [1, 1, {WIDTH}]>()
          one_one = Constant<value_ints = [1, 1]>()  first = Constant<value_ints = [1]>()
          column = Constant<value_int = 3>()
          start = Expand(fill, shape)
          end = Loop(trips, "", start) <body = b (int64 i, bool c, {state} x) => (bool d, {state} next) {{
            d = Identity(c)  {UPDATES[operator]}
          }}>
          y = Gather<axis = 1>(end, column)
        }}""",
        opset=24,
    )
    inputs = [i64(100), np.arange(WIDTH, dtype=dtype), np.array(-1, dtype)]
    limit = ROWS * WIDTH * dtype.itemsize * 3 // 2
    result = relay.run(relay.compile(model), inputs, "--max-memory", limit)
    assert_matches(result, [np.where(np.arange(ROWS) < 100, 3, -1).astype(dtype)])
