import copy
import functools
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack, cast

from .._cache_entries import Compiled
from .._cached_compile import compile_with_cache
from .._compile import CompileOptions, Model
from .._executable import Executable, load
from .._runtime import Error
from ._binding import IOBinding
from ._descriptions import ModelMetadata, NodeArg, copies_of, describe_declared, describe_ports
from ._environment import CPU_PROVIDER, Providers, defaults, warn_of_other_providers
from ._errors import Fail, InvalidArgument, InvalidProtobuf, MissingInput, ModelRefused, NoSuchFile
from ._options import RunOptions, SessionOptions, refuse
from ._profile import Profile
from ._program import Program, rank_of
from ._values import OrtValue

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

# How the compiler's messages say that a file is something else than a model.
NOT_A_MODEL = ("is not an ONNX model", "is a Git LFS pointer", "is an HTML page")
# Each run has worker threads of its own.
MOST_ASYNC_RUNS = 4


class SessionKeywords(CompileOptions, total=False):
    enable_fallback: bool | int
    disabled_optimizers: Sequence[str] | None
    read_config_from_model: bool | int


class Variant(NamedTuple):
    fed_initializers: frozenset[str]
    ranks: tuple[int, ...]


def _compile_options(keywords: Mapping[str, Any]) -> CompileOptions:
    for name in keywords.keys() - SessionKeywords.__annotations__.keys():
        # ONNX Runtime takes any keyword, and libraries pass it some that mean nothing.
        warnings.warn(f"InferenceSession has no keyword {name!r}", stacklevel=3)
    known = {
        name: value for name, value in keywords.items() if name in CompileOptions.__annotations__
    }
    return cast(CompileOptions, known)


def _load_failure(error: Error, path: str | None) -> Error:
    message = str(error)
    if path is not None and message.startswith(f"cannot read {path}") and not Path(path).exists():
        return NoSuchFile(message)
    return (InvalidProtobuf if any(words in message for words in NOT_A_MODEL) else ModelRefused)(
        message
    )


def _compiled(
    model: Model | Executable, options: CompileOptions, settings: SessionOptions
) -> Compiled:
    overrides = settings._overrides()
    if isinstance(model, str | os.PathLike) and os.fspath(model).lower().endswith(".rvm"):
        model = load(model)
    if isinstance(model, Executable):
        if options:
            raise Error(f"the model is already compiled, so {', '.join(options)} cannot apply")
        compiled = Compiled(model, None, [], [])
    else:
        options.setdefault("opt_level", min(int(settings.graph_optimization_level), 3))
        compiled = compile_with_cache(model, options, overrides._replace(waits_for_ranks=True))
    if compiled.description is None and any(overrides):
        raise Error(
            "free dimensions, initializers and external data can be given only for an ONNX model"
        )
    return compiled


class InferenceSession:
    """Compiles a model, finds it in the compile cache, or loads a .rvm file. Several threads may call `run` at once."""

    def __init__(
        self,
        path_or_bytes: Model | Executable,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: object = None,
        *,
        seed: int = 0,
        **keywords: Unpack[SessionKeywords],
    ) -> None:
        if sess_options is not None and not isinstance(sess_options, SessionOptions):
            raise InvalidArgument(
                f"expected relay_vm.onnxruntime's SessionOptions, not {type(sess_options)}"
            )
        settings = copy.copy(sess_options or SessionOptions())
        settings._check()
        warn_of_other_providers(providers)
        model = path_or_bytes
        if hasattr(model, "SerializeToString"):  # The caller may go on to change it.
            model = model.SerializeToString()
        # Libraries read these, and the others below, under ONNX Runtime's private names.
        self._model_path = os.fspath(model) if isinstance(model, str | os.PathLike) else None
        self._model_bytes = model if isinstance(model, bytes) else None
        self._sess_options, self._sess_options_initial = settings, sess_options
        self._providers = [CPU_PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {CPU_PROVIDER: {}}
        self._enable_fallback = bool(int(keywords.get("enable_fallback", True)))

        self._profile = Profile(settings.profile_file_prefix) if settings.enable_profiling else None
        self._compile_options = _compile_options(keywords)
        try:
            compiled = _compiled(model, self._compile_options, settings)
        except Error as error:
            raise _load_failure(error, self._model_path) from None
        threads = (
            settings.intra_op_num_threads if settings.use_per_session_threads else defaults.threads
        )
        self._new_program = functools.partial(
            Program, threads=max(threads, 0), seed=seed or defaults.seed
        )
        self._program = self._new_program(compiled.executable)
        self._describe(compiled.description or {})
        # The names with which a run can go straight to that program.
        self._plain_feed: Set[str] | None = None if self._unranked else self._program.input_names
        reads_config = keywords.get(
            "read_config_from_model", os.environ.get("ORT_LOAD_CONFIG_FROM_MODEL") == "1"
        )
        if int(reads_config) and "ort_config" in self._model_meta.custom_metadata_map:
            refuse("reading a session's options from its model")

        # Initializers and ranks are compiled in, so a run that chooses them needs a program of its own.
        self._variants: dict[Variant, Program] = {}
        self._digests = set(compiled.digests)
        self._model = None
        if self._overridable_initializers or self._unranked:
            self._model = Path(self._model_path).absolute() if self._model_path else model
        self._lock = threading.Lock()
        self._async_runs: ThreadPoolExecutor | None = None
        self._profiling_start_time_ns = self._profile.start_time_ns if self._profile else 0
        if self._profile:
            self._profile.add_step("session_initialization", 0)
            self._write_profile = weakref.finalize(self, self._profile.write)

    def _describe(self, description: Mapping[str, Any]) -> None:
        main = self._program.main
        # What is declared of the outputs need not hold for other shapes than the model's own.
        declared_outputs = (
            () if self._compile_options.get("input_shapes") else description.get("outputs", ())
        )
        self._inputs_meta = describe_ports(main.inputs, description.get("inputs", ()), False)
        self._outputs_meta = describe_ports(main.outputs, declared_outputs, True)
        self._unranked: list[str] = description.get("unranked", [])
        if self._unranked:
            self._inputs_meta = describe_declared(description["inputs"])
            self._outputs_meta = describe_declared(description["outputs"])
        self._overridable_initializers = describe_declared(description.get("overridable", ()))
        self._model_meta = ModelMetadata(**description.get("metadata", {}))
        self._feedable = [port.name for port in self._inputs_meta + self._overridable_initializers]
        self._input_types = {port.name: port.type for port in self._inputs_meta}
        self._output_types = {port.name: port.type for port in self._outputs_meta}

    @property
    def executable(self) -> Executable:
        if self._unranked:
            raise Error(
                f"the model is compiled only by a run, since input {self._unranked[0]!r} declares no rank: give input_shapes"
            )
        return self._program.executable

    @property
    def _sess(self) -> Self:
        return self

    # These give copies, since callers write into shapes.
    def get_inputs(self) -> list[NodeArg]:
        return copies_of(self._inputs_meta)

    def get_outputs(self) -> list[NodeArg]:
        return copies_of(self._outputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return copies_of(self._overridable_initializers)

    def get_modelmeta(self) -> ModelMetadata:
        return copy.deepcopy(self._model_meta)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(self, providers: Providers = None, provider_options: object = None) -> None:
        warn_of_other_providers(providers)

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def disable_fallback(self) -> None:
        self._enable_fallback = False

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or all of them."""
        program = self._program
        if input_feed.keys() != self._plain_feed:
            program, input_feed = self._complete(input_feed)
        return program.run(output_names, input_feed, run_options, self._profile)

    def _check_input_name(self, name: str) -> None:
        if name not in self._feedable:
            raise InvalidArgument(
                f"there is no input {name!r}; there are {', '.join(self._feedable) or 'none'}"
            )

    def _complete(self, input_feed: Mapping[str, Any]) -> tuple[Program, dict[str, Any]]:
        """The program that takes these inputs, and a value for each of its own. None counts as no value."""
        feed = {name: value for name, value in input_feed.items() if value is not None}
        types = self._input_types
        if missing := [
            name
            for name, type in types.items()
            if name not in feed and not type.startswith("optional(")
        ]:
            raise MissingInput(
                f"the run needs a value for {', '.join(missing)}; it has {', '.join(map(str, feed)) or 'none'}"
            )
        ranks = tuple(rank_of(feed.get(name), types[name]) for name in self._unranked)
        variant = Variant(frozenset(feed.keys() - types.keys()), ranks)
        program = self._program_for(variant) if any(variant) else self._program
        return program, dict.fromkeys(program.input_names) | feed

    def _program_for(self, variant: Variant) -> Program:
        if program := self._variants.get(variant):
            return program
        for name in variant.fed_initializers:
            self._check_input_name(name)
        ranks = dict(zip(self._unranked, variant.ranks, strict=True))
        overrides = self._sess_options._overrides()._replace(
            fed_inputs=variant.fed_initializers, ranks=ranks
        )
        wanted = [
            *sorted(variant.fed_initializers),
            *(f"{name} of rank {n}" for name, n in ranks.items()),
        ]
        failure = f"cannot compile the model to take {', '.join(wanted)}"
        with self._lock:
            if variant not in self._variants:
                try:
                    compiled = compile_with_cache(
                        cast(Model, self._model), self._compile_options, overrides
                    )
                except Error as error:
                    raise Fail(f"{failure}: {error}") from None
                if not self._digests.issuperset(compiled.digests):
                    raise Fail(
                        f"{failure}: {self._model_path} has changed since the session was made"
                    )
                self._variants[variant] = self._new_program(compiled.executable)
        return self._variants[variant]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        # A subclass may have given `run` another meaning.
        outputs = InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        names = output_names or [port.name for port in self._outputs_meta]
        return [
            OrtValue(value, self._output_types[name])
            for name, value in zip(names, outputs, strict=True)
        ]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread runs the model, and calls `callback(outputs, user_data, message)`.

        The message is empty unless the run failed. The inputs must not change until then.
        """
        from concurrent.futures import ThreadPoolExecutor

        program, feed = self._complete(input_feed)

        def run_and_answer() -> None:
            try:
                outputs, message = program.run(output_names, feed, run_options, self._profile), ""
            except Exception as error:
                outputs, message = [], str(error) or repr(error)
            try:
                callback(outputs, user_data, message)
            except Exception as error:  # Nobody waits for this thread's result.
                sys.excepthook(type(error), error, error.__traceback__)

        with self._lock:
            self._async_runs = self._async_runs or ThreadPoolExecutor(MOST_ASYNC_RUNS, "relay-run")
        self._async_runs.submit(run_and_answer)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise InvalidArgument("the binding belongs to another session")
        iobinding._run(run_options)

    def end_profiling(self) -> str:
        """Writes the profile, and gives the name of its file; or nothing, if there is no profile."""
        profile, self._profile = self._profile, None
        return (self._write_profile() or "") if profile else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns
