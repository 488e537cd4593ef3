from typing import Any

from ._runtime import Engine, Executable, Handle, Interface, RunOptions

PASS_NAMES: list[str]

class Cancellation:
    def request(self) -> None: ...
    def running_pass(self) -> str: ...

class Options:
    @staticmethod
    def make(
        targets: str,
        level: int,
        weights: str,
        compute: str,
        keep_float: list[str],
        print_ir_after: list[str],
        time_passes: bool,
        /,
    ) -> Options: ...
    def read_records(self, path: bytes, /) -> None: ...

class Module:
    @staticmethod
    def load(
        form: str,
        source: bytes,
        input_shapes: str,
        dims: dict[str, int],
        outputs: list[str],
        overrides: dict[str, Any],
        cancellation: Cancellation,
        /,
    ) -> tuple[Module, list[tuple[bytes, str]], dict[str, Any] | None]: ...
    def bind(
        self, tensors: dict[str, Handle], copy: bool, cancellation: Cancellation, /
    ) -> list[str]: ...
    def add_stream(self, state: list[str], cache: str, cancellation: Cancellation, /) -> None: ...
    def tune(
        self, options: Options, seconds: float, records: bytes, cancellation: Cancellation, /
    ) -> None: ...
    def compile(
        self, options: Options, warnings: list[str], cancellation: Cancellation, /
    ) -> Executable: ...
    def listing(
        self,
        stage: str,
        options: Options,
        with_weights: bool,
        side_file: bytes,
        cancellation: Cancellation,
        /,
    ) -> str: ...
    def export(self) -> list[Any]: ...
    def interpreter(self, options: RunOptions, /) -> Engine: ...

def interface_of(interpreter: Engine, /) -> Interface: ...
