"""Times 4-bit decoders beside ONNX Runtime GenAI and llama.cpp, and prints Markdown tables.

Each measurement has a process of its own. The engines take turns, and each figure is the best of its rounds.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..command_line import ROOT, call
from ..report import machine, number, table
from . import files
from .quality import quality_rows

TITLES = {
    "smollm2_135m": "SmolLM2-135M",
    "smollm2_360m": "SmolLM2-360M",
    files.LARGE: "Seeded, 1.07 billion",
}
OURS, PEERS = "relay-vm", ["genai", "llama.cpp"]
RATES = {"prompt": "a prompt of 256", "short": "decoding after 256", "long": "decoding after 4,000"}
LONG_CONTEXT = 4000

# By model, threads and engine.
Reports = dict[tuple[str, int, str], list[dict[str, float]]]


def measure(name: str, options: argparse.Namespace, folder: Path, reports: Reports) -> None:
    import relay_vm

    built, executable = files.built(name, "int4"), folder / f"{name}.rvm"
    relay_vm.LanguageModel(built, cache=options.cache, target=options.target).executable.save(
        executable
    )
    given = {OURS: [built, executable], "genai": [built], "llama.cpp": [files.q4_0(name)]}
    for turn in range(options.rounds):
        for threads in options.threads:
            for engine in list(given)[:: -1 if turn % 2 else 1]:
                flags = ["--threads", threads, "--prompts", 1 if name == files.LARGE else 2]
                flags += ["--long", LONG_CONTEXT if name in options.long else 0]
                start = time.monotonic()
                report = json.loads(
                    call(
                        sys.executable,
                        "-m",
                        f"{__package__}.engines",
                        engine,
                        *given[engine],
                        *flags,
                        cwd=ROOT,
                    )
                )
                report["first_ms"] = (report.pop("first_token_clock") - start) * 1e3
                reports[name, threads, engine].append(report)
                print(name, threads, engine, report, file=sys.stderr)


def figures(reports: Reports, name: str, threads: int, key: str) -> list[float]:
    best = max if key in RATES else min
    return [
        best(report[key] for report in reports[name, threads, engine]) for engine in [OURS, *PEERS]
    ]


def speed_rows(reports: Reports, options: argparse.Namespace) -> Iterator[list[str]]:
    for name in options.models:
        for key, title in RATES.items():
            for threads in options.threads if key != "long" or name in options.long else []:
                rates = figures(reports, name, threads, key)
                yield [
                    f"{TITLES[name]}, {title}",
                    str(threads),
                    *map(number, rates),
                    f"{rates[0] / max(rates[1:]):.2f}",
                ]


def cost_row(reports: Reports, name: str, threads: int, executable: Path) -> list[str]:
    stored = [[executable], list(files.built(name, "int4").glob("model.onnx*")), [files.q4_0(name)]]
    sizes = [sum(file.stat().st_size for file in group) / 1e6 for group in stored]
    columns = [sizes, *(figures(reports, name, threads, key) for key in ("peak_mb", "first_ms"))]
    return [TITLES[name], *(" / ".join(map(number, column)) for column in columns)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="*", choices=list(TITLES), default=list(TITLES))
    add(
        "--long",
        nargs="*",
        choices=list(TITLES),
        default=["smollm2_135m"],
        help="those to give 4,000 tokens",
    )
    add(
        "--quality",
        nargs="*",
        choices=list(files.PRETRAINED),
        default=["smollm2_135m"],
        help="those to score",
    )
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--rounds", type=int, default=2)
    add("--cache", default="float16", help="ours; llama.cpp's is float16, and GenAI's float32")
    add("--target", default="native", help="ours")
    options = parser.parse_args()
    print(machine())
    reports: Reports = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models:
            measure(name, options, Path(folder), reports)
        costs = [
            cost_row(reports, name, max(options.threads), Path(folder, f"{name}.rvm"))
            for name in options.models
        ]
    if speeds := list(speed_rows(reports, options)):
        print(
            "\n"
            + table(
                ["Tokens a second", "Threads", "Relay VM", "GenAI", "llama.cpp", "Speed-up"], speeds
            )
        )
        print(
            f"\nGeometric mean {statistics.geometric_mean(float(row[-1]) for row in speeds):.2f}.\n"
        )
        print(
            table(
                [
                    "Relay VM / GenAI / llama.cpp",
                    "File, MB",
                    "Peak MiB",
                    "Process start to first token, ms",
                ],
                costs,
            )
        )
    for name in options.quality:
        print(
            "\n"
            + table(
                [TITLES[name], "Perplexity", "Divergence", "Error of the logits"],
                quality_rows(name),
            )
        )


if __name__ == "__main__":
    main()
