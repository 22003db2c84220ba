"""The GPU as `verify` and `bench` use it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusegen.lidar.gpu import Gpu


class CheckedGpu(Gpu):
    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        """Filled with a pattern, so that a value which is left out shows."""
        size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
        return self.upload(np.full(size, 0xA5, np.uint8).view(dtype).reshape(shape))

    def first_rows(self, array: Any, count: int) -> Any:
        return self.download(array)[:count]
