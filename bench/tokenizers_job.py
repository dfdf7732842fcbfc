"""tokenizers_job.py TOKENIZER PREFIX EOD DTYPE INPUT...: times `tokenizers` 1.x from JSONL to a .bin.

It runs in the environment that has that release, and prints JSON.
"""

import json
import sys
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import tokenizers

BATCH_BYTES = 4_000_000
BATCHES_IN_FLIGHT = 3


def main() -> None:
    tokenizer, prefix, eod, dtype, *inputs = sys.argv[1:]
    start = time.perf_counter()
    encoder = tokenizers.Tokenizer.from_file(Path(tokenizer, "tokenizer.json")).compile()
    eod_array = np.array([int(eod)])

    def encode(lines: list[bytes]) -> Any:
        texts = [orjson.loads(line)["text"] for line in lines]
        encodings = encoder.encode_batch(texts, add_special_tokens=False)
        parts = [part for each in encodings for part in (np.from_dlpack(each.ids_dlpack), eod_array)]
        return np.concatenate(parts, dtype=dtype, casting="unsafe")

    # Encoding releases the GIL, so other batches are parsed and written meanwhile.
    pending: deque[Future[Any]] = deque()
    with open(f"{prefix}.bin", "wb") as out, ThreadPoolExecutor(BATCHES_IN_FLIGHT) as threads:
        for path in inputs:
            with open(path, "rb", buffering=1 << 20) as file:
                while lines := file.readlines(BATCH_BYTES):
                    pending.append(threads.submit(encode, lines))
                    if len(pending) > BATCHES_IN_FLIGHT:
                        out.write(pending.popleft().result().data)
        for batch in pending:
            out.write(batch.result().data)
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
