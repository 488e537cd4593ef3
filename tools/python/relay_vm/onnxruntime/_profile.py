import json
import os
import threading
import time
from pathlib import Path
from typing import Any

from ._environment import CPU_PROVIDER
from ._errors import Fail

MOST_EVENTS = 1_000_000


class Profile:
    """A session's events, for a file in Chrome's trace format. A kernel stands for the nodes fused in it."""

    def __init__(self, prefix: str) -> None:
        self.start_time_ns = time.time_ns()
        self._origin = time.perf_counter_ns()
        self._events: list[dict[str, Any]] = []
        self._process = os.getpid()
        seconds, nanoseconds = divmod(self.start_time_ns, 10**9)
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(seconds))
        self._name = f"{prefix}_{stamp}_{nanoseconds // 1000:06}.json"
        self._path = Path(self._name).absolute()
        if not os.access(self._path.parent, os.W_OK):
            raise Fail(f"cannot write a profile in {self._path.parent}")

    def now(self) -> int:
        return time.perf_counter_ns() - self._origin

    def _add(self, category: str, name: str, start: int, length: int, **details: str) -> None:
        if len(self._events) < MOST_EVENTS:
            place = {"pid": self._process, "tid": threading.get_native_id()}
            times = {"ts": start // 1000, "dur": length // 1000}
            self._events.append(
                {"cat": category, "name": name, "ph": "X", **place, **times, "args": details}
            )

    def add_step(self, name: str, start: int) -> None:
        self._add("Session", name, start, self.now() - start)

    def add_run(self, start: int, kernel_calls: list[tuple[str, list[str], int, int]]) -> None:
        self.add_step("model_run", start)
        for name, operators, offset, length in kernel_calls:
            details = {"op_name": "+".join(operators), "provider": CPU_PROVIDER}
            self._add("Node", f"{name}_kernel_time", start + offset, length, **details)

    def write(self) -> str:
        """Gives the file's name. A forked child leaves the file to its parent."""
        if os.getpid() != self._process:
            return ""
        partial = self._path.with_suffix(".partial")
        try:
            partial.write_text("[\n" + ",\n".join(map(json.dumps, self._events)) + "\n]\n")
            partial.replace(self._path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise Fail(f"cannot write {self._name}: {error.strerror}") from None
        return self._name
