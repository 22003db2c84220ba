"""The GPU and the stream of one call, with the arrays that it borrows and makes."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from fusegen.errors import InputError
from fusegen.runtime.cuda import dlpack, driver, foreign
from fusegen.runtime.cuda.binary import DEFAULT_STREAM, CudaRuntime
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.dlpack import ArrayLayout
from fusegen.runtime.cuda.foreign import LIBRARIES

_Runtime = TypeVar("_Runtime", bound=CudaRuntime)
_UNREADABLE = BufferError, RuntimeError, TypeError, KeyError, ValueError


class Queue(Generic[_Runtime]):
    """Within `with`, the GPU is current. The stream waits for each array's own stream.

    Those wait for it at the end, so torch's and CuPy's allocators need not know of it.
    """

    def __init__(self, runtime: _Runtime, arrays: Sequence[Any] = (), stream: Any = None) -> None:
        """Without `stream`, it is the current one of the arrays' library."""
        self.runtime, self._given = runtime, stream
        self.device, self._first = foreign.device_of(runtime, arrays), arrays[0] if arrays else None
        self.library = LIBRARIES[type(self._first)]
        """That of the first array, if it allocates the results."""
        self._current: dict[foreign.ArrayLibrary, int] = {}
        self._producers: list[int] = []
        self._held: list[object] = []
        self.stream, self._owner = DEFAULT_STREAM, stream
        if stream is not None:
            self.stream = foreign.handle_of(stream)
            return
        for array in arrays:
            if library := LIBRARIES[type(array)]:
                self.stream = self._stream_of(library)
                return
            if own := foreign.stream_of(array):
                self.stream, self._owner = own, array
                return

    def __enter__(self) -> "Queue[_Runtime]":
        self._context = self.runtime.enter(self.device)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            for producer in self._producers:
                self.runtime.order(self.stream, producer)
        finally:
            if self._context is not None:
                driver.set_context(self._context)

    def borrow(self, array: Any, role: str) -> tuple[int, ArrayLayout]:
        """Return an array's address and form."""
        try:
            if library := LIBRARIES[type(array)]:
                address, form = library.read(array)
                producer: int | None = self._stream_of(library)
            elif type(array) is DeviceArray:
                return array.use_on(self.stream), array.form
            elif hasattr(array, "__dlpack__"):
                capsule, producer = foreign.capsule_of(self.runtime, array, self.stream)
                address, form = dlpack.read(capsule)
                self._held.append(capsule)
            else:
                address, form, producer = foreign.read_interface(array)
        except _UNREADABLE as error:
            raise InputError(f"{role} cannot be read as a CUDA array: {error}") from None
        if producer and producer != self.stream and producer not in self._producers:
            self._wait_for(producer)
        return address, form

    def result(self, shape: tuple[int, ...], dtype: str) -> Any:
        """Return a new array for the caller. Only torch sets memory aside for its graphs."""
        library = self.library
        if dtype == "bfloat16" and library is not foreign.TORCH:
            raise InputError("only torch has bfloat16, so give its tensors, or one as `out`")
        if library and (library is not foreign.TORCH or self.stream != self._stream_of(library)):
            self.runtime.refuse_capture(self.stream)
        return self.empty(shape, dtype)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        if not self.library:
            return self.device_array(shape, dtype)
        array = self.library.empty(self._first, shape, dtype)
        self._held.append(array)  # Its allocator may have it back only after the last wait.
        # Another thread may have queued work on this memory since the last wait.
        if (current := self._stream_of(self.library)) != self.stream:
            self._wait_for(current)
        return array

    def device_array(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        array = DeviceArray(self.runtime, shape, dtype, self.stream, self._given)
        self.mark_written(array)
        return array

    def mark_written(self, array: DeviceArray) -> None:
        array.stream, array.stream_owner = self.stream, self._owner

    def _wait_for(self, producer: int) -> None:
        if self.runtime.wait(self.stream, producer) and producer not in self._producers:
            self._producers.append(producer)

    def _stream_of(self, library: foreign.ArrayLibrary) -> int:
        if not (stream := self._current.get(library)):
            stream = self._current[library] = library.current_stream(self.device) or DEFAULT_STREAM
        return stream
