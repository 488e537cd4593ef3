"""Our .npz files, against Python's own zip library and NumPy."""

import io
import zipfile

import numpy as np
import pytest
from harness import assert_matches, f32

SAME = "def @main(%x: Tensor[(?), float32]) { %x }"
VALUES = np.arange(300_000, dtype=np.float32) % 1000


class Stream(io.BytesIO):
    """Written to this, each entry is followed by its sizes."""

    def tell(self):
        raise OSError


def archive_of(values, method, file):
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.comment = b"PK\5\6 starts the last record, and may be in a comment too"
        with archive.open("x.npy", "w") as entry:
            np.save(entry, values)
    return file.getvalue()


@pytest.fixture
def copy(relay):
    """copy(bytes) passes an archive through relay-vm, and gives the path of the result."""
    executable = relay.compile(SAME)

    def run(archive):
        (relay.folder / "in.npz").write_bytes(archive)
        relay.vm("run", executable, "-i", "in.npz", "-o", "out.npz")
        return relay.folder / "out.npz"

    return run


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("form", ["plain", "streamed", "zip64"])
def test_each_form_of_archive_is_read(copy, monkeypatch, method, form):
    if form == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", -1)
    archive = archive_of(VALUES, method, Stream() if form == "streamed" else io.BytesIO())
    assert (b"PK\6\6" in archive) == (form == "zip64")
    with np.load(copy(archive)) as result:
        assert_matches(list(result.values()), [VALUES])


def test_another_compression_is_refused(relay, copy):
    archive = archive_of(f32([1]), zipfile.ZIP_BZIP2, io.BytesIO())
    assert "'x': the entry is compressed by method 12" in relay.refusal(copy, archive)


def test_damage_to_a_deflated_entry_is_found(relay, copy):
    archive = archive_of(VALUES, zipfile.ZIP_DEFLATED, io.BytesIO())
    for place in range(100, len(archive) - 200, len(archive) // 10):
        damaged = archive[:place] + bytes(16) + archive[place + 16 :]
        assert "in.npz: 'x': " in relay.refusal(copy, damaged)
