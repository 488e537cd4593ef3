"""Starts a local Ray instance and needs MiniLM, so only `.ci/long ray` runs this file."""

import os
import signal

import embed_parquet
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
from harness import ROOT, assert_matches

import relay_vm
from relay_vm.ray import Predictor
from tools.benchmarks.models.catalogue import MODELS


@pytest.fixture(scope="module", autouse=True)
def local_ray():
    os.environ["PYTHONPATH"] += f":{ROOT}/examples"  # Workers import the example by name.
    with embed_parquet.local_ray(num_cpus=3):
        yield


def test_results_equal_one_processs_though_a_worker_is_killed(tmp_path):
    executable = relay_vm.compile(
        "def @main(%x: Tensor[(n, 4), float32]) { sum(tanh(%x), axis=1) }"
    )
    x = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    killed = tmp_path / "killed"

    class Mortal(Predictor):
        def __call__(self, batch):
            if 120 in batch["id"] and not killed.exists():
                killed.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            about = {"pid": os.getpid(), "threads": self.threads}
            return super().__call__(batch) | {k: [v] * len(batch["id"]) for k, v in about.items()}

    items = [{"id": i, "vector": row.tolist()} for i, row in enumerate(x)]
    schema = pa.schema({"id": pa.int64(), "vector": pa.list_(pa.float32())})
    tables = [pa.Table.from_pylist(items[i : i + 20], schema) for i in range(0, 200, 20)]
    rows = (
        ray.data.from_arrow(tables)
        .map_batches(
            Mortal,
            fn_constructor_args=(executable, {"x": "vector"}),
            batch_size=20,
            num_cpus=2,
            compute=ray.data.ActorPoolStrategy(size=1),
        )
        .take_all()
    )
    rows.sort(key=lambda row: row["id"])
    assert [row["output_0"] for row in rows] == relay_vm.VirtualMachine(executable).run(x).tolist()
    assert rows[0]["pid"] == int(killed.read_text()) != rows[120]["pid"]
    assert {row["threads"] for row in rows} == {2}


def test_the_example_embeds_a_parquet_file(tmp_path):
    sentences = [f"{'Very ' * (i % 5)}many cats slept for {i} hours." for i in range(48)]
    pq.write_table(pa.table({"id": range(48), "sentence": sentences}), tmp_path / "in.parquet")
    executable = relay_vm.compile(MODELS["minilm"].path())
    tokenizer = embed_parquet.load_tokenizer()
    embed_parquet.embed(tmp_path / "in.parquet", tmp_path / "out", executable, tokenizer, 16)

    table = pq.read_table(tmp_path / "out").sort_by("id")
    assert table["sentence"].to_pylist() == sentences
    alone = embed_parquet.Embedder(executable, tokenizer)({"sentence": np.array(sentences)})
    assert_matches([np.float32(table["embedding"].to_pylist())], [np.stack(alone["embedding"])])
