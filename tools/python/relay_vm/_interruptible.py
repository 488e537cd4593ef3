"""Work in the compiler, which Ctrl-C interrupts at once.

LLVM cannot be stopped in the middle of a function. So the main thread leaves the work to another,
and waits. Once it stops waiting, the work is cancelled, and ends at its next check.
"""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ._compiler import Cancellation

T = TypeVar("T")

# A signal that another thread received does not wake the main one.
WAIT_SECONDS = 0.05
# Work that takes longer shows its progress on a terminal.
QUIET_SECONDS = 2

# The linker inside the compiler has global state.
_compiling = threading.RLock()
os.register_at_fork(
    before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
)


def _await_cancelled_work() -> None:
    """An ordinary exit destroys LLVM's globals. After an uncaught Ctrl-C, Python skips that."""
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        with _compiling:
            pass


def _wait_showing_progress(outcome: "Future[T]", cancellation: "Cancellation") -> None:
    from concurrent.futures import wait

    start = time.monotonic()
    # A program may have put None, or anything with `write`, in place of stderr.
    is_terminal = (
        hasattr(sys.stderr, "isatty") and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    )
    shown = ""
    try:
        while not outcome.done():
            wait([outcome], WAIT_SECONDS)
            taken = time.monotonic() - start
            line = (
                f"relay_vm: compiling: {cancellation.running_pass() or 'reading'} ({taken:.0f} s)"
            )
            if is_terminal and taken >= QUIET_SECONDS and line != shown:
                print(f"\r{(shown := line)}\x1b[K", end="", file=sys.stderr, flush=True)
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def interruptibly(work: Callable[["Cancellation"], T]) -> T:
    # It imports logging, for which a start from the compile cache should not wait.
    from concurrent.futures import Future

    from ._compiler import Cancellation

    cancellation = Cancellation()
    outcome: Future[T] = Future()

    def do_work() -> None:
        try:
            with _compiling:
                outcome.set_result(work(cancellation))
        except BaseException as error:
            outcome.set_exception(error)

    if threading.current_thread() is not threading.main_thread():
        with _compiling:
            return work(cancellation)
    try:
        try:
            threading.Thread(target=do_work, name="relay-compile", daemon=True).start()
        except RuntimeError:  # The process may have no more threads.
            do_work()
        _wait_showing_progress(outcome, cancellation)
    except BaseException:
        cancellation.request()
        atexit.unregister(_await_cancelled_work)
        atexit.register(_await_cancelled_work)
        raise
    return outcome.result()
