import pytest

pytest.register_assert_rewrite("harness")

from harness import ENGINES, Relay  # noqa: E402


@pytest.fixture
def relay(tmp_path):
    return Relay(tmp_path)


@pytest.fixture(params=ENGINES)
def load(request, relay):
    """load(model, *flags)(*inputs) gives the results. The test runs at -O0, -O3 and interpreted."""
    return lambda model, *flags: relay.load(model, request.param, *flags)
