"""Everything that needs the compiler. Its extension, which maps LLVM, is imported on first use."""

import contextlib
import json
import operator
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    NamedTuple,
    Protocol,
    TypedDict,
    Unpack,
    get_args,
    overload,
)

from ._executable import Executable
from ._interruptible import interruptibly
from ._machine import Interpreter, Limits, run_options
from ._runtime import Error, Handle
from ._tensors import Params, StrPath, named_tensors
from ._types import Interface

if TYPE_CHECKING:
    from . import _compiler


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


class ONNXProgram(Protocol):
    """What `torch.onnx.export` returns."""

    @property
    def model(self) -> Any: ...
    @property
    def model_proto(self) -> ModelProto: ...
    def save(self, destination: StrPath, *, external_data: bool) -> None: ...


Model = StrPath | bytes | ModelProto | ONNXProgram
Shapes = str | Mapping[str, Sequence[int | None]]
Stage = Literal["relay", "optimized", "lowered", "llvm", "asm"]
Weights = Literal["float32", "float16", "bf16", "int8", "int4"]
Compute = Literal["float32", "bf16", "int8"]
Cache = Literal["float32", "float16"]

DEFAULT_CHOICES: dict[str, Any] = {
    "opt_level": 3,
    "weights": "float32",
    "compute": "float32",
    "cache": "float32",
}
# One ONNX file holds at most 2 GiB, of which the graph needs some.
MOST_EMBEDDED_BYTES = 3 << 29


class ModelOptions(TypedDict, total=False):
    params: Params | Sequence[Params]
    input_shapes: Shapes
    dims: Mapping[str, int]
    outputs: str | Sequence[str]
    state: str | Sequence[str]
    cache: Cache


class CompileOptions(ModelOptions, total=False):
    target: str | Sequence[str]
    opt_level: int
    weights: Weights
    compute: Compute
    keep_float: str | Sequence[str]
    tune: float
    records: StrPath
    print_ir_after: str | Sequence[str]
    time_passes: bool


class Overrides(NamedTuple):
    """A session's changes to an ONNX model; see compiler/onnx/overrides.h."""

    lengths_by_name: Mapping[str, int] = {}
    lengths_by_denotation: Mapping[str, int] = {}
    initializers: Mapping[str, Handle] = {}
    fed_inputs: frozenset[str] = frozenset()
    data_files: Mapping[str, Handle] = {}
    data_folder: bytes = b""
    ranks: Mapping[str, int] = {}
    waits_for_ranks: bool = False


class Findings:
    """What a compile learns besides its result."""

    def __init__(self) -> None:
        # The path and the digest of each file of the model, as it was read.
        self.files: list[tuple[str, str]] = []
        # Of an ONNX model: its metadata, and its inputs and outputs as it declares them.
        self.description: dict[str, Any] | None = None
        self.warnings: list[str] = []


@contextlib.contextmanager
def serialized(model: Any) -> Iterator[StrPath | bytes]:
    """The model as text, bytes or a path. An exported program that is too large for bytes gets temporary files."""
    if isinstance(model, str | os.PathLike | bytes):
        yield model
    elif hasattr(model, "SerializeToString"):
        yield model.SerializeToString()
    elif not hasattr(type(model), "model_proto"):
        raise TypeError(
            f"a model is a path, Relay text, a ModelProto or an ONNXProgram, not {type(model).__name__}"
        )
    elif _bytes_of_weights(model) <= MOST_EMBEDDED_BYTES:
        yield model.model_proto.SerializeToString()
    else:
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.onnx"), external_data=True)
            yield path


def _bytes_of_weights(program: ONNXProgram) -> int:
    tensors = [value.const_value for value in program.model.graph.initializers.values()]
    return sum(tensor.nbytes for tensor in tensors if tensor is not None)


def source_of(model: StrPath | bytes) -> tuple[str, bytes]:
    if isinstance(model, bytes):
        return "onnx", model
    if isinstance(model, str) and ("{" in model or "\n" in model) and not os.path.isfile(model):  # noqa: PTH113
        return "text", model.encode()
    return "path", os.fsencode(model)


def _as_list(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def groups_of(params: Params | Sequence[Params]) -> list[Params]:
    return [params] if isinstance(params, str | os.PathLike | Mapping) else list(params)


def _gather(params: Params | Sequence[Params]) -> dict[str, Handle]:
    tensors: dict[str, Handle] = {}
    for group in groups_of(params):
        for name, tensor in named_tensors(group):
            if tensors.setdefault(name, tensor) is not tensor:
                raise Error(f"the tensor {name!r} is given twice")
    return tensors


def _load(
    model: Model,
    copy_params: bool = False,
    overrides: Overrides | None = None,
    findings: Findings | None = None,
    /,
    *,
    params: Params | Sequence[Params] = (),
    input_shapes: Shapes = "",
    dims: Mapping[str, int] | None = None,
    outputs: str | Sequence[str] = (),
    state: str | Sequence[str] = (),
    cache: Cache = DEFAULT_CHOICES["cache"],
) -> "_compiler.Module":
    from . import _compiler

    _check_choice("cache", cache, get_args(Cache))
    if not isinstance(input_shapes, str):
        input_shapes = " ".join(
            f"{name}:[{','.join('?' if size is None else str(size) for size in shape)}]"
            for name, shape in input_shapes.items()
        )
    sizes = {name: operator.index(size) for name, size in (dims or {}).items()}
    for name, size in sizes.items():
        if not 0 <= size < 2**63:
            raise Error(f"the dimension {name} cannot have the size {size}")

    found = findings or Findings()
    changes = (overrides or Overrides())._asdict()

    def load(cancellation: _compiler.Cancellation) -> tuple[_compiler.Module, list[str]]:
        tensors = _gather(params)
        form, text = source_of(source)
        module, files, found.description = _compiler.Module.load(
            form, text, input_shapes, sizes, _as_list(outputs), changes, cancellation
        )
        found.files = [(os.fsdecode(path), digest) for path, digest in files]
        unused = module.bind(tensors, copy_params, cancellation)
        module.add_stream(_as_list(state), cache, cancellation)
        return module, unused

    with serialized(model) as source:
        module, unused = interruptibly(load)
    if unused:
        message = f"{len(unused)} of the params, such as {unused[0]!r}, name no parameter of @main"
        found.warnings.append(message)
        warnings.warn(message, stacklevel=4 if findings else 3)
    return module


def _check_choice(option: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise Error(f"{option} must be one of {', '.join(map(str, choices))}, not {value!r}")


@overload
def compile(
    model: Model, *, emit: None = None, **options: Unpack[CompileOptions]
) -> Executable: ...
@overload
def compile(
    model: Model,
    *,
    emit: Stage,
    with_weights: bool | StrPath = False,
    **options: Unpack[CompileOptions],
) -> str: ...
def compile(
    model: Model,
    *,
    emit: Stage | None = None,
    with_weights: bool | StrPath = False,
    **options: Unpack[CompileOptions],
) -> Executable | str:
    """Compiles a path, Relay text, an ONNX ModelProto or its bytes, or an ONNXProgram, with relayc's options.

    With `emit`, returns a listing instead. `with_weights` puts the weights in it, or names a .npz
    file for them, beside which the listing can be saved and compiled again.
    """
    return _compile(model, options, Overrides(), Findings(), emit, with_weights)


def _compile(
    model: Model,
    options: CompileOptions,
    overrides: Overrides,
    findings: Findings,
    emit: Stage | None = None,
    with_weights: bool | StrPath = False,
) -> Executable | str:
    from . import _compiler

    for name in options:
        if name not in CompileOptions.__annotations__:
            raise TypeError(f"compile() got an unexpected keyword argument {name!r}")
    options = options.copy()
    target = options.pop("target", "native")
    level = options.pop("opt_level", DEFAULT_CHOICES["opt_level"])
    weights = options.pop("weights", DEFAULT_CHOICES["weights"])
    compute = options.pop("compute", DEFAULT_CHOICES["compute"])
    patterns = _as_list(options.pop("keep_float", ()))
    seconds = options.pop("tune", 0)
    records = os.fsencode(options.pop("records", ""))
    passes = _as_list(options.pop("print_ir_after", ()))
    _check_choice("opt_level", level, range(4))
    _check_choice("weights", weights, get_args(Weights))
    _check_choice("compute", compute, get_args(Compute))
    _check_choice("emit", emit, [None, *get_args(Stage)])
    for name in passes:
        _check_choice("print_ir_after", name, _compiler.PASS_NAMES)
    if not 0 <= seconds <= 1e9:
        raise Error(f"tune must be a number of seconds, not {seconds}")
    targets = target if isinstance(target, str) else ",".join(target)
    timed = options.pop("time_passes", False)
    native = _compiler.Options.make(targets, level, weights, compute, patterns, passes, timed)
    if records and (not seconds or os.path.exists(records)):  # noqa: PTH110
        native.read_records(records)
    module = _load(model, False, overrides, findings, **options)  # type: ignore[misc]

    def build(cancellation: _compiler.Cancellation) -> Executable | str:
        if seconds:
            module.tune(native, seconds, records, cancellation)
        if emit:
            side_file = b"" if isinstance(with_weights, bool) else os.fsencode(with_weights)
            return module.listing(emit, native, with_weights is True, side_file, cancellation)
        return Executable(module.compile(native, findings.warnings, cancellation))

    return interruptibly(build)


def interpreter(
    model: Model,
    *,
    params: Params | Sequence[Params] = (),
    input_shapes: Shapes = "",
    dims: Mapping[str, int] | None = None,
    outputs: str | Sequence[str] = (),
    state: str | Sequence[str] = (),
    cache: Cache = "float32",
    **limits: Unpack[Limits],
) -> Interpreter:
    """The reference interpreter for a model: slow, and used as a VirtualMachine is."""
    from . import _compiler

    module = _load(
        model,
        True,
        params=params,
        input_shapes=input_shapes,
        dims=dims,
        outputs=outputs,
        state=state,
        cache=cache,
    )
    engine = module.interpreter(run_options(**limits))
    return Interpreter(Interface(_compiler.interface_of(engine)), engine)


def to_python(
    model: Model,
    *,
    seed: int = 0,
    with_weights: bool | StrPath = False,
    **options: Unpack[ModelOptions],
) -> str:
    """The source of a Python module that computes what the model does, one operator at a time.

    `with_weights` puts the weights in the source, or names a file to write them to. Otherwise the
    module reads them from the model's own file.
    """
    from ._listed_weights import ListedWeights
    from ._to_python import write_module

    functions = _load(model, **options).export()
    weights = ListedWeights(functions, with_weights, _arguments_to_reload(model, options))
    return write_module(functions, operator.index(seed), weights)


def _arguments_to_reload(model: Model, options: ModelOptions) -> tuple[str, Any] | None:
    """None unless the model and its params are files, and its options can be written as literals."""
    params = options.get("params", ())
    files = groups_of(params)
    if not all(isinstance(file, str | os.PathLike) and Path(file).is_file() for file in files):
        return None
    if not isinstance(model, str | os.PathLike) or source_of(model)[0] != "path":
        return None
    paths = [str(Path(file).absolute()) for file in files if not isinstance(file, Mapping)]
    plain = json.loads(json.dumps({**options, "params": paths}, default=operator.index))
    return str(Path(model).absolute()), plain
