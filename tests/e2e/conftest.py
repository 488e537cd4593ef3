import pytest

pytest.register_assert_rewrite("harness")

from harness import ENGINES, Relay  # noqa: E402
from installation import install  # noqa: E402
from operator_program import OperatorProgram  # noqa: E402


@pytest.fixture
def relay(tmp_path):
    return Relay(tmp_path)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The environment in which an installed copy is found."""
    return install(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(params=ENGINES)
def load(request, relay):
    """load(model, *flags)(*inputs) gives the results. The test runs at -O0, -O3 and interpreted."""
    return lambda model, *flags: relay.load(model, request.param, *flags)


@pytest.fixture(
    params=["interpreter-fixed", "interpreter-unknown", "compiled-fixed", "compiled-unknown"]
)
def program(request, relay):
    """An OperatorProgram. The test runs interpreted and at -O3, with fixed and with unknown sizes."""
    engine = "interpreter" if request.param.startswith("interpreter") else "-O3"
    return OperatorProgram(
        lambda model: relay.load(model, engine), request.param.endswith("unknown")
    )
