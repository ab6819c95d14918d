"""Finding files and unpacking them: nothing is passed over, and no damage is taken for the end."""

import bz2
import gzip
import lzma

import pyarrow as pa
import pytest

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.source import find_files, find_files_with_content, open_bytes, stamp

FIRST = b"".join(b"first %d\n" % n for n in range(20))
SECOND = b"".join(b"second %d\n" % n for n in range(20))
COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def unpacked(path, content):
    path.write_bytes(content)
    with open_bytes(Location.of(path)) as opened:
        return opened.read()


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_a_second_stream_is_read_and_any_cut_in_it_is_refused(tmp_path, kind):
    path = tmp_path / "packed"
    first, second = map(COMPRESSORS[kind], (FIRST, SECOND))
    assert unpacked(path, first + second) == FIRST + SECOND
    for length in range(1, len(second)):
        with pytest.raises(InputError, match=f"damaged or incomplete {kind}"):
            unpacked(path, first + second[:length])


@pytest.mark.parametrize("kind", ["gzip", "bzip2", "xz"])  # Arrow writes zstd without a checksum.
def test_a_damaged_byte_in_the_last_stream_never_loses_text(tmp_path, kind):
    first, second = map(COMPRESSORS[kind], (FIRST, SECOND))
    refused = 0
    for offset in range(len(second)):
        damaged = bytearray(second)
        damaged[offset] ^= 0x10
        try:
            assert unpacked(tmp_path / "packed", first + damaged) == FIRST + SECOND  # as in a header's date
        except InputError:
            refused += 1
    assert refused > len(second) - 10


def test_xz_may_have_padding_between_streams(tmp_path):
    content = lzma.compress(FIRST) + bytes(8) + lzma.compress(SECOND) + bytes(4)
    assert unpacked(tmp_path / "packed", content) == FIRST + SECOND


@pytest.mark.parametrize("find", [find_files, find_files_with_content])
@pytest.mark.parametrize("given", [".", "*/*.csv", "**", "2024/march.csv"])
def test_a_dangling_link_is_refused_by_name(tmp_path, find, given):
    (tmp_path / "2024").mkdir()
    (tmp_path / "2024/april.csv").write_text("id,title\n")
    (tmp_path / "2024/march.csv").symlink_to(tmp_path / "unmounted/march.csv")
    with pytest.raises(InputError, match=r"2024/march.csv is a link to .*unmounted"):
        find([tmp_path / given])


def test_an_editors_hidden_lock_is_no_dangling_link(tmp_path):
    (tmp_path / "april.csv").write_text("id,title\n")
    (tmp_path / ".#april.csv").symlink_to("user@host.1234")
    assert [file.name for file in find_files([tmp_path])] == ["april.csv"]


def test_a_folders_stamp_follows_its_files(tmp_path):
    (tmp_path / "a.txt").write_text("One")
    before = stamp([Location.of(tmp_path)])
    (tmp_path / "a.txt").write_text("Another")
    assert stamp([Location.of(tmp_path)]) != before
