"""From images on the CPU to a tensor on a GPU, by whichever way moves fewer bytes.

Either the pixels that the result depends on are uploaded, and the CUDA kernel runs; or the CPU
kernel runs into pinned memory, and its tensor is uploaded. The bits are the same.
"""

import threading
from itertools import groupby

from fusegen.runtime.batches import Batch, Queries
from fusegen.runtime.cuda.binary import CudaBinary
from fusegen.runtime.cuda.memory import PinnedMemory
from fusegen.runtime.native import IMAGE, TENSOR


def frames_to_upload(binary: CudaBinary, batch: Batch, limit: int) -> list[tuple[bytes, int]]:
    """Return each frame's images, and its size on the GPU; none if over `limit` bytes move."""
    frames, first, moved = [], 0, 0
    # The boxes of one frame share its upload.
    for _, items in groupby(batch.items, lambda item: item[0][:2]):
        images = batch.packed[first : first + len(list(items)) * IMAGE.size]
        moves, size = binary.upload_sizes(images)
        frames.append((images, size))
        first, moved = first + len(images), moved + moves
    return frames if moved <= limit else []


class HostKernel(threading.local):
    def __init__(self, queries: Queries) -> None:
        self._queries = queries
        self._pinned: dict[tuple[CudaBinary, int], PinnedMemory] = {}

    def run(self, binary: CudaBinary, batch: Batch, address: int, size: int, stream: int) -> None:
        key = binary, binary.current_device()
        if (pinned := self._pinned.get(key)) is None or pinned.size < size:
            pinned = self._pinned[key] = PinnedMemory(binary, size)
        pinned.wait()
        self._queries.run(batch.items, batch.packed, TENSOR.pack(pinned.address, size, 0, 0))
        pinned.upload(address, size, stream)
