"""The benchmark's results as Markdown tables and as a chart."""

import importlib.metadata
import platform
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .rows import ENGINE_TITLES, MODEL_KINDS, OURS, Row


@dataclass(frozen=True)
class Measurement:
    median_ms: float
    compile_ms: float  # The other engines compile as they load, in every process.
    start_up_ms: float
    first_result_ms: float
    peak_mb: float
    error: float


@dataclass
class Contest:
    """The engines on one row at one thread count. A wrong result counts as a failure."""

    row: Row
    threads: int
    rounds: dict[str, list[Measurement]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def best(self, engine: str, figure: str = "median_ms") -> float | None:
        if engine in self.failures or engine not in self.rounds:
            return None
        return float(min(getattr(measurement, figure) for measurement in self.rounds[engine]))

    def speed_up(self) -> float | None:
        """Our speed over that of the fastest other engine."""
        peers = [ms for engine in self.rounds if engine != OURS and (ms := self.best(engine))]
        ours = self.best(OURS)
        return min(peers) / ours if peers and ours else None

    def errors(self) -> str:
        """Ours, and in a lower precision also the least of the other engines'."""
        shown = [self.best(OURS, "error")]
        if self.row.kind not in ("float32", "program"):
            theirs = [self.best(engine, "error") for engine in self.rounds if engine != OURS]
            shown.append(min((error for error in theirs if error is not None), default=None))
        return " / ".join("-" if error is None else f"{error:.1e}" for error in shown)

    def cell(self, engine: str, figure: str = "median_ms") -> str:
        return "failed" if engine in self.failures else number(self.best(engine, figure))


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def threads_title(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    notable = ["avx2", "avx512f", "avx_vnni", "avx512_vnni", "amx_tile"]
    details = [f"{key} {cpu[key]}" for key in ("cpu family", "model") if key in cpu]
    details += [flag for flag in notable if flag in cpu.get("flags", "").split()]
    return f"{cpu.get('model name', platform.machine())} ({', '.join(details)})"


def versions() -> str:
    packages = [
        f"{p} {importlib.metadata.version(p)}" for p in ("onnxruntime", "openvino", "numpy")
    ]
    return ", ".join([*packages, f"CPython {platform.python_version()}"])


def table(head: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(head) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, rule, *lines])


def engines_of(contests: Sequence[Contest]) -> list[str]:
    return [e for e in ENGINE_TITLES if any(e in c.rounds or e in c.failures for c in contests)]


def latency_table(contests: Sequence[Contest]) -> str:
    engines = engines_of(contests)
    return table(
        ["Median ms", "Threads", *(ENGINE_TITLES[e] for e in engines), "Speed-up", "Error"],
        (
            [
                c.row.title,
                str(c.threads),
                *map(c.cell, engines),
                f"{ratio:.2f}" if (ratio := c.speed_up()) else "-",
                c.errors(),
            ]
            for c in contests
        ),
    )


def cost_table(contests: Sequence[Contest]) -> str:
    engines = engines_of(contests)
    figures = {
        "compile_ms": "Compile ms",
        "start_up_ms": "Start-up ms",
        "first_result_ms": "Process start to result, ms",
        "peak_mb": "Peak MiB",
    }
    return table(
        [" / ".join(ENGINE_TITLES[e] for e in engines), *figures.values()],
        (
            [c.row.title, *(" / ".join(c.cell(e, figure) for e in engines) for figure in figures)]
            for c in contests
        ),
    )


def summary(contests: Sequence[Contest]) -> str:
    ratios = [ratio for c in contests if (ratio := c.speed_up())]
    if not ratios:
        return ""
    return (
        f"Geometric mean {statistics.geometric_mean(ratios):.2f}, "
        f"lowest {min(ratios):.2f}, over {len(ratios)} of {len(contests)} rows."
    )


def markdown(contests: Sequence[Contest], relayc_flags: Sequence[str]) -> str:
    def where(wanted: Callable[[Contest], bool]) -> list[Contest]:
        return list(filter(wanted, contests))

    parts = [
        f"{machine()}; {versions()}; relayc flags: {' '.join(relayc_flags) or 'none'}.",
        "Speed-up is over the faster other engine. Error is relative, in the Euclidean norm; "
        "in a lower precision it is from the float32 result, and theirs follows ours.",
    ]
    for kind, title in MODEL_KINDS.items():
        if alike := [c for c in contests if c.row.kind == kind]:
            parts += [f"## {title}", latency_table(alike), summary(alike)]
    if models := where(lambda c: c.row.kind in ("float32", "quantised")):
        threads = max(c.threads for c in models)
        parts += [
            f"## Costs at {threads_title(threads)}",
            cost_table([c for c in models if c.threads == threads]),
            "relayc compiles once; the others compile as they load. Start-up is loading plus the "
            "first run, less a warm run.\nOf these figures, only the time from process start "
            "includes Python and its imports. Peak memory includes the engine's library.",
        ]
    if programs := where(lambda c: c.row.kind == "program"):
        parts += ["## Programs", latency_table(programs)]
    failures = [
        f"- {c.row.title}, {threads_title(c.threads)}, {ENGINE_TITLES[engine]}: {reason}"
        for c in contests
        for engine, reason in c.failures.items()
    ]
    if failures:
        parts += ["## Failures", "\n".join(failures)]
    return "\n\n".join(filter(None, parts))


def draw_chart(contests: Sequence[Contest], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    models = [c for c in contests if c.row.kind in ("float32", "quantised")]
    titles = list(dict.fromkeys(c.row.title for c in models))
    counts = sorted({c.threads for c in models})
    figure = Figure(figsize=(8, 1.4 + 0.36 * len(titles)), layout="constrained")
    axes = figure.subplots()
    for i, threads in enumerate(counts):
        height = 0.8 / len(counts)
        group = [c for c in models if c.threads == threads]
        ratios = [c.speed_up() or 0 for c in group]
        places = [titles.index(c.row.title) - 0.4 + (i + 0.5) * height for c in group]
        bars = axes.barh(places, ratios, height, label=threads_title(threads))
        labels = [f"{ratio:.2f}" if ratio else "no result" for ratio in ratios]
        axes.bar_label(bars, labels, padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(titles)), titles)
    axes.set_ylim(len(titles) - 0.4, -0.6)
    axes.set_xlabel(machine(), fontsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Relay VM's speed over the faster of ONNX Runtime and OpenVINO")
    figure.legend(loc="outside lower center", ncols=len(counts) or 1, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "relay"}):
        figure.savefig(path, metadata={"Date": None})
