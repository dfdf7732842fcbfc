"""The checksum file as docs/reference/formats.md describes it, made with zlib alone."""

import struct
import zlib
from pathlib import Path


def checksums_path(prefix: str | Path) -> Path:
    return Path(f"{prefix}.dcp/checksums")


def expected_checksums(idx: bytes, bin_: bytes, identity: bytes) -> bytes:
    sizes_and_crcs = len(idx), len(bin_), zlib.crc32(idx), zlib.crc32(bin_)
    header = b"DCPSUMS\0" + struct.pack("<I4xQQII16s4x", 1, *sizes_and_crcs, identity)
    salt = int.from_bytes(identity[:4], "big")
    groups: list[bytes] = []
    for contents, block in [(idx, 128), (bin_, 1024)]:
        crcs = [zlib.crc32(contents[at : at + block]) ^ salt for at in range(0, len(contents), block)]
        for first in range(0, len(crcs), 15):
            group = struct.pack("<15I", *(crcs[first : first + 15] + [0] * 15)[:15])
            groups.append(group + struct.pack("<I", zlib.crc32(group) ^ salt ^ len(groups)))
    return header + struct.pack("<I", zlib.crc32(header)) + b"".join(groups)


def check_checksums(prefix: str | Path) -> None:
    stored = checksums_path(prefix).read_bytes()
    idx, bin_ = (Path(f"{prefix}.{extension}").read_bytes() for extension in ("idx", "bin"))
    same = stored == expected_checksums(idx, bin_, stored[40:56])  # pytest is slow to explain a difference.
    assert same, f"{prefix} has another dataset's checksums"


def flip_bit(path: str | Path, offset: int) -> None:
    with open(path, "r+b") as file:
        file.seek(offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 1]))
