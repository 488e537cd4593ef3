"""Relay's random operators, judged by their distributions."""

import numpy as np
from harness import f32

KEY = np.array([1, 2, 3, 4, 0, 0, 0, 0, 2**63, 0], np.uint64)
COUNT = 4001


def test_numbers_follow_their_distributions(program):
    key = program.input(KEY)
    uniform, normal, choices = program.evaluate(
        f'random.uniform({key}, 2f, 4f, out_shape=[{COUNT}], out_dtype="float32").1',
        f'random.normal({key}, 1f64, 3f64, out_shape=[{COUNT}], out_dtype="float64").1',
        f"random.multinomial({key}, {program.input(f32([1, 0, 3, -1]))}, num_samples={COUNT}).1",
    )
    assert np.allclose(np.sort(uniform), np.linspace(2, 4, COUNT), atol=0.06)
    assert np.allclose(np.quantile(normal, [0.1587, 0.5, 0.8413]), [-2, 1, 4], atol=0.25)
    assert set(choices) == {0, 2}
    assert abs(np.mean(choices == 2) - 0.75) < 0.03


def test_each_key_gives_its_own_numbers(program):
    key = program.input(KEY)
    full_path = program.input(KEY * (np.arange(10) < 8))
    keys = [
        f"random.threefry_split({parent}).{side}" for parent in [key, full_path] for side in [0, 1]
    ]
    keys.append(f"random.threefry_generate({keys[0]}, out_shape=[6]).0")
    *draws, repeated = program.evaluate(
        *(f"random.threefry_generate({k}, out_shape=[6]).1" for k in [*keys, keys[0]])
    )
    assert len(np.unique(draws)) == 6 * len(keys)
    assert np.array_equal(repeated, draws[0])
