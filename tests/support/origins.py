"""A reader of PREFIX.dcp/origins that follows docs/reference/formats.md."""

import json
import os
import zlib
from pathlib import Path


def read_origins(prefix, read=lambda path: Path(path).read_bytes()):
    """Returns each document's (file, line), or None where that is unknown."""
    manifest = json.loads(read(f"{prefix}.dcp/manifest.json"))
    origins = [None] * manifest["counts"]["documents"]
    if "origins" not in manifest:
        return origins
    data = read(f"{prefix}.dcp/origins")
    assert manifest["origins"] == {"size_bytes": len(data), "crc32": zlib.crc32(data)}
    assert data.startswith(b"DCPORIG\0\1\0\0\0")
    rest = iter(data[12:])

    def number():
        byte = next(rest)
        return byte if byte < 128 else byte - 128 + 128 * number()

    document = file = line = 0
    while count := number():
        step, distance = number(), number()
        if distance == 0:
            document, file, line = number(), number(), number()
        else:
            line += distance - 1
        origins[document : document + count] = [(file, line + i * step) for i in range(count)]
        document, line = document + count, line + (count - 1) * step
    names = os.fsdecode(bytes(rest)).split("\0")
    return [origin and (names[origin[0]], origin[1]) for origin in origins]
