import pytest
from manual import check_page


@pytest.mark.parametrize("page", ["python.md", "migrating.md", "onnxruntime.md"])
def test_the_examples_run(page, tmp_path, cache):
    check_page(page, tmp_path)
