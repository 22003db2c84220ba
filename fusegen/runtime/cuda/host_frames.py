"""From images on the CPU to a tensor on a GPU, by whichever way moves fewer bytes.

Either the pixels that the result depends on are uploaded, and the CUDA kernel runs; or the CPU
kernel runs into pinned memory, and its tensor is uploaded. The bits are the same.
"""

import ctypes
import threading
from itertools import groupby

from fusegen.errors import InputError
from fusegen.runtime.batches import Batch, Queries
from fusegen.runtime.cuda.library import CudaLibrary
from fusegen.runtime.cuda.memory import Memory, PinnedMemory
from fusegen.runtime.native import IMAGE, TENSOR


class HostFrames(threading.local):
    def __init__(self, library: CudaLibrary, queries: Queries) -> None:
        self._library, self._queries = library, queries
        self._pinned: dict[int, PinnedMemory] = {}

    def upload(self, batch: Batch, limit: int, stream: int) -> tuple[bytes, list[Memory]] | None:
        """Return the images on the GPU and their memory; None if over `limit` bytes would move."""
        library = self._library
        if library.is_capturing(stream):
            raise InputError("a graph cannot capture a call on images that are on the CPU")
        structs = ctypes.create_string_buffer(batch.packed, len(batch.packed))
        frames, first, moved, sizes = [], ctypes.addressof(structs), 0, (ctypes.c_size_t * 2)()
        # The boxes of one frame share its upload.
        for _, items in groupby(batch.items, lambda item: item[0][:2]):
            count = len(list(items))
            library.upload_sizes(library.numbers, first, count, sizes)
            frames.append((first, count, sizes[1]))
            first, moved = first + count * IMAGE.size, moved + sizes[0]
        if moved > limit:
            return None
        memories = [Memory(library, size, stream) for _, _, size in frames]
        for (first, count, _), memory in zip(frames, memories, strict=True):
            library.upload(library.numbers, first, count, memory.address, stream)
        return structs.raw, memories

    def compute_and_upload(self, batch: Batch, address: int, size: int, stream: int) -> None:
        device = self._library.current_device()
        if (pinned := self._pinned.get(device)) is None or pinned.size < size:
            pinned = self._pinned[device] = PinnedMemory(self._library, size)
        pinned.wait()
        tensor = TENSOR.pack(pinned.address, size, 0, 0)
        self._queries.run(batch.items, batch.packed, tensor)
        pinned.upload(address, size, stream)
