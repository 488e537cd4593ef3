import os
import sys
from pathlib import Path

import pytest
from manual import check_page

from tools.benchmarks.command_line import BIN


@pytest.mark.parametrize("page", ["python.md", "migrating.md", "onnxruntime.md"])
def test_the_examples_run(page, tmp_path, cache):
    check_page(page, tmp_path, PATH=f"{BIN}:{Path(sys.executable).parent}:{os.environ['PATH']}")
