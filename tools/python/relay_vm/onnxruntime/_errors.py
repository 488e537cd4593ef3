"""ONNX Runtime's exception classes. Each is a relay_vm.Error too."""

from .._runtime import Cancelled, Error


class Fail(Error): ...


class InvalidArgument(Error): ...


class NoSuchFile(Error): ...


class NoModel(Error): ...


class EngineError(Error): ...


class RuntimeException(Error): ...


class InvalidProtobuf(Error): ...


class ModelLoaded(Error): ...


class NotImplemented(Error): ...


class InvalidGraph(Error): ...


class EPFail(Error): ...


class ModelLoadCanceled(Error): ...


class ModelRequiresCompilation(Error): ...


class NotFound(Error): ...


class DeviceReset(Error): ...


class MissingInput(InvalidArgument, ValueError):
    """ONNX Runtime raises a ValueError for this."""


class Terminated(Fail, Cancelled):
    """A run's options asked it to end."""


# Which of these classes ONNX Runtime raises depends on the operator. A handler for any of them works.
class ModelRefused(InvalidGraph, NotImplemented, Fail):
    """The model cannot be compiled."""


class RunFailed(Fail, InvalidArgument, RuntimeException):
    """The model cannot go on with these inputs."""
