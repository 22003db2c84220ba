"""A video processor of transformers. The library still decodes, samples and keeps the metadata."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

from fusegen.drop_in import images
from fusegen.drop_in.classes import stock_twin
from fusegen.drop_in.fusion import Fusion
from fusegen.drop_in.images import Size
from fusegen.drop_in.routes import Route, learnt
from fusegen.drop_in.settings import key_of
from fusegen.errors import FusegenError, UnsupportedError
from fusegen.runtime.frames import is_pillow_image
from fusegen.runtime.kernel import Kernel
from fusegen.runtime.loading import pillow
from fusegen.runtime.model_inputs import pixel_key
from fusegen.runtime.torch_compile import is_recording

# They have had their effect by then, and may differ for every video.
_SAMPLING = "fps", "num_frames"
_PROBE_FRAMES = 4


class VideoProcessorFusion(Fusion):
    @classmethod
    def hooks(cls, original: type) -> dict[str, Callable[..., Any]]:
        return {
            "_decode_and_sample_videos": cls._sample_videos,
            "_prepare_input_videos": cls._prepare_videos,
            "_preprocess": cls._preprocess,
        }

    def prepare(self, fused: Any) -> None:
        self._kernel(fused, key_of(vars(fused)), {})

    def _has_kernel(self, fused: Any) -> bool:
        """Only then is the class's code known not to mind how its frames lie in memory."""
        with suppress(FusegenError):
            self.prepare(fused)
            return not is_recording()
        return False

    def _sample_videos(
        self, fused: Any, library: Callable[..., Any], /, videos: Any, *args: Any, **keywords: Any
    ) -> Any:
        """The library stacks Pillow's frames slowly, before it samples them."""
        clips = [videos] if _are_rgb_frames(videos) else videos
        if type(clips) is list and all(map(_are_rgb_frames, clips)) and self._has_kernel(fused):
            videos = list(map(pillow.stacked, clips))
        return library(videos, *args, **keywords)

    def _prepare_videos(
        self, fused: Any, library: Callable[..., Any], /, videos: Any, *args: Any, **keywords: Any
    ) -> Any:
        """The library copies [T, H, W, 3] into planes, which takes longer than the kernel."""
        is_last = not args and keywords.get("input_data_format") in (None, "channels_last")
        if is_last and all(map(_is_interleaved_rgb, videos)) and self._has_kernel(fused):
            import torch

            videos = [torch.as_tensor(video).permute(0, 3, 1, 2) for video in videos]
            keywords["input_data_format"] = "channels_first"
        return library(videos, *args, **keywords)

    def _preprocess(
        self, fused: Any, library: Callable[..., Any], /, videos: Any, *args: Any, **keywords: Any
    ) -> Any:
        def by_library() -> Any:
            planar = [each.contiguous() if each.stride(1) == 1 else each for each in videos]
            return library(planar, *args, **keywords)

        return self.attempt(partial(self._by_kernel, fused, videos, args, keywords), by_library)

    def _by_kernel(
        self, fused: Any, videos: Any, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if args:
            raise UnsupportedError("the call has more than videos")
        unread = _unread(type(fused)._preprocess)
        settings = {name: value for name, value in keywords.items() if name not in unread}
        key, clips = (key_of(vars(fused)), key_of(settings)), list(map(_clip, videos))
        kernel = self._kernel(fused, key, settings)
        sizes = [(clip.shape[2], clip.shape[1]) for clip in clips]
        units = [(*size, len(clip)) for size, clip in zip(sizes, clips, strict=True)]
        ragged = images.is_ragged(lambda unit: kernel.shape(*unit[:2], frames=unit[2]), units)
        # A library may treat one frame, or a clip that ends within a group, in its own way.
        lengths = {min(len(clip), _PROBE_FRAMES + len(clip) % 2) for clip in clips}
        counts = tuple(sorted(lengths)) * (2 if len(clips) > len(lengths) == 1 else 1)
        learn = partial(self._learn, fused, key, settings, counts, sizes, ragged)
        return self.remembered((key, counts, ragged), learn)(clips, sizes)

    def _learn(
        self,
        fused: Any,
        key: Hashable,
        settings: Mapping[str, Any],
        counts: tuple[int, ...],
        own: list[Size],
        ragged: bool,
    ) -> Route:
        import torch

        kernel_for = partial(self._kernel, fused, key, settings)
        sizes = images.probe_sizes(lambda s: kernel_for().shape(*s, frames=counts[0]), own, ragged)
        shapes = [(count, 3, *sizes[index % 2][::-1]) for index, count in enumerate(counts)]
        # Clips may differ in length alone, where the probes' lengths are capped alike.
        if ragged and len(set(shapes)) == 1:
            shapes[0] = counts[0] + 2, *shapes[0][1:]
        probes = [torch.from_numpy(images.noise(*shape)) + n for n, shape in enumerate(shapes)]
        theirs = stock_twin(fused)._preprocess(videos=probes, **settings)
        return learnt(kernel_for, _run, list(map(_clip, probes)), theirs)

    def _kernel(
        self, fused: Any, key: Hashable, settings: Mapping[str, Any], **layout: str
    ) -> Kernel:
        changes = {**settings, "return_tensors": None, "do_sample_frames": False}
        return self.kernel(key, partial(stock_twin, fused, changes), **layout)


def _run(kernel: Kernel, clips: list[Any]) -> Any:
    """Some classes rename the pixels only after the hooked method."""
    inputs = kernel.model_inputs(clips)
    return {"pixel_values_videos": inputs[pixel_key(kernel.program.pipeline)]} | inputs


@cache
def _unread(method: Callable[..., Any]) -> set[str]:
    return set(_SAMPLING) - inspect.signature(method).parameters.keys()


def _are_rgb_frames(frames: Any) -> bool:
    if type(frames) not in (list, tuple) or not all(map(is_pillow_image, frames)):
        return False
    for frame in frames:
        frame.load()  # A TIFF turns as it loads.
    kinds = {(frame.mode, frame.size) for frame in frames}
    return len(kinds) == 1 and frames[0].mode == "RGB" and 0 not in frames[0].size


def _is_interleaved_rgb(video: Any) -> bool:
    shape: tuple[int, ...] = getattr(video, "shape", ())
    return len(shape) == 4 and shape[3] == 3 and shape[1] > 4


def _clip(video: Any) -> Any:
    """Return [T, H, W, 3], in place."""
    array = images.array_of(video)
    if array.ndim != 4 or array.shape[1] != 3:
        raise UnsupportedError("a video's frames are not RGB")
    return array.transpose(0, 2, 3, 1)
