"""Models of patches, tiles and clips as users bring and call them. A few are compiled."""

import json
import pickle
from functools import cache

import numpy as np
import pytest
from PIL import Image

import fusegen
from fusegen import InputError, SourceError
from fusegen.errors import OptionError
from fusegen.frontends.libraries.transformers import full_name
from fusegen.ir.geometry import item_count
from fusegen.ir.serialization import from_json, parameters_of, to_json
from fusegen.options import Options
from fusegen.resolve import resolve
from fusegen.runtime.video_sampling import frame_indices
from tests.frontends.libraries.batches import by_reference, digests, model_of, noise
from tests.frontends.libraries.test_batches import NAMES, rows_of
from tests.frontends.libraries.test_sources import folder_of
from tests.runtime.gpu import ByInterface
from tests.runtime.helpers import run_cuda_on_the_host

QWEN, IDEFICS = "Qwen2VLImageProcessor", "Idefics3ImageProcessor"
QWEN_FILE = {"image_processor_type": QWEN}
VIDEO_FILE = {"video_processor_type": "Qwen3VLVideoProcessor"}
TILES_FILE = {"image_processor_type": "GotOcr2ImageProcessor", "crop_to_patches": False}


@cache
def compiled(name):
    row = rows_of(name)[0]
    return fusegen.load(model_of(row["values"]), backend=row["backend"], format="RGB"), row


@pytest.mark.parametrize("name", [QWEN, IDEFICS, "Lfm2VlImageProcessor", "Qwen3VLVideoProcessor"])
def test_a_kernel_gives_the_librarys_inputs_and_overwrites_its_buffers(name):
    kernel, row = compiled(name)
    arrays = list(map(noise, row["shapes"]))
    inputs = kernel.model_inputs(arrays)
    assert digests(inputs) == row["expected"]
    out = {key: np.full(value.size + 5, 7, value.dtype) for key, value in inputs.items()}
    again = kernel.model_inputs(arrays, out=out)
    assert digests(again) == row["expected"]
    assert all(np.shares_memory(again[key], out[key]) for key in out)
    *frames, height, width = row["shapes"][0]
    alone = {key: value.shape for key, value in kernel.model_inputs(arrays[:1]).items()}
    assert kernel.input_shapes(width, height, frames=sum(frames) or 1) == alone


def test_tiles_on_a_gpu(monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    kernel, row = compiled(IDEFICS)
    images = [ByInterface(noise(shape)) for shape in row["shapes"]]
    inputs = kernel.model_inputs(images, out=kernel.model_inputs(images))
    assert digests(inputs | {"pixel_values": inputs["pixel_values"].numpy()}) == row["expected"]
    bare = ByInterface(np.zeros(inputs["pixel_values"].shape, np.float32))
    assert kernel.model_inputs(images, out={"pixel_values": bare})["pixel_values"] is bare


def test_a_limit_changes_between_calls():
    kernel, row = compiled(QWEN)
    images = [noise((300, 200))]
    other = resolve(model_of(row["values"] | {"max_pixels": 30000})).pipeline
    inputs = pickle.loads(pickle.dumps(kernel)).model_inputs(images, max_pixels=30000)
    assert digests(inputs) == digests(by_reference(other, images))
    assert inputs["image_grid_thw"].tolist() == [[1, 26, 16]]
    assert kernel.with_parameters(max_pixels=30000).measures(200, 300)["tokens"] == 13 * 8
    for bad in 0, 5000.5:
        with pytest.raises(InputError, match="max_pixels must be a whole number above 0"):
            kernel.model_inputs(images, max_pixels=bad)


def test_what_the_library_refuses_is_named():
    with pytest.raises(InputError, match="1005x5 image: its aspect ratio must be at most 200"):
        compiled(QWEN)[0](noise((5, 1005)))
    clips = compiled("Qwen3VLVideoProcessor")[0]
    with pytest.raises(InputError, match="at least 2 frames"):
        clips(noise((1, 40, 40)))
    with pytest.raises(InputError, match="not the 4 of RGBA"):
        clips(np.zeros((2, 40, 40, 4), np.uint8), "RGBA")


@pytest.mark.parametrize("name", NAMES)
def test_a_pipeline_is_saved_whole(name):
    pipeline = resolve(model_of(rows_of(name)[0]["values"])).pipeline
    data = json.loads(json.dumps(to_json(pipeline)))
    restored = from_json(type(pipeline), data, parameters_of(pipeline))
    assert restored.origin.inputs == pipeline.origin.inputs
    assert to_json(restored) == data


def class_of(source, **options):
    return full_name(resolve(source, Options(**options)).model)


def test_the_caller_chooses_between_a_folders_processors(tmp_path):
    both = folder_of(
        tmp_path / "both", preprocessor_config=QWEN_FILE, video_preprocessor_config=VIDEO_FILE
    )
    nested = {"image_processor": QWEN_FILE, "video_processor": VIDEO_FILE}
    for folder in both, folder_of(tmp_path / "nested", processor_config=nested):
        assert class_of(folder) == class_of(folder, modality="image") == QWEN
        assert class_of(folder, modality="video") == "Qwen3VLVideoProcessor"
    assert class_of(both / "video_preprocessor_config.json") == "Qwen3VLVideoProcessor"
    video = folder_of(tmp_path / "video", video_preprocessor_config=VIDEO_FILE)
    assert class_of(video) == "Qwen3VLVideoProcessor"
    with pytest.raises(SourceError, match=r"no preprocessor_config\.json beside it"):
        class_of(video, modality="image")
    old = folder_of(tmp_path / "old", preprocessor_config=QWEN_FILE)
    assert class_of(old, modality="video") == "Qwen2VLVideoProcessor"
    timm = folder_of(tmp_path / "timm", config={"pretrained_cfg": {}})
    with pytest.raises(OptionError, match="timm prepares them, for which there is no `modality`"):
        class_of(timm, modality="video")


def test_the_whole_processors_arguments_win_over_the_file_but_not_over_cfg_options(tmp_path):
    whole = {"processor_class": "InternVLProcessor", "image_seq_length": 256}
    folder = folder_of(tmp_path, preprocessor_config=TILES_FILE, processor_config=whole)
    job = resolve(folder)
    assert item_count(job.pipeline, (1920, 1080)) == 9
    assert "tokens" in [each.name for each in job.pipeline.measures]
    assert "InternVLProcessor runs it with crop_to_patches=True" in job.model.warnings[0]
    assert not resolve(folder, Options(cfg_options={"crop_to_patches": False})).pipeline.view
    pixtral = {"image_processor_type": "PixtralImageProcessor", "patch_size": 14}
    whole = {"processor_class": "PixtralProcessor", "patch_size": 14, "spatial_merge_size": 2}
    folder_of(tmp_path, preprocessor_config=pixtral, processor_config=whole)
    inputs = by_reference(resolve(folder).pipeline, [noise((30, 60))])
    assert inputs["image_sizes"].tolist() == [[56, 84]]


def test_gray_is_refused_where_the_library_would_give_patches_of_one_plane():
    values = {"image_processor_type": "Siglip2ImageProcessor"}
    assert not resolve(model_of(values)).pipeline.keeps_channels
    assert resolve(model_of(values | {"do_normalize": False})).pipeline.keeps_channels


@pytest.mark.parametrize("mode", ["RGBA", "P", "CMYK"])
def test_a_frame_that_the_library_would_not_convert_is_refused(mode):
    kernel, _ = compiled("Qwen3VLVideoProcessor")
    with pytest.raises(InputError, match=f"a frame of mode {mode}"):
        kernel([Image.new(mode, (64, 64))] * 2)


def test_sampling_by_time_needs_the_rate():
    origin = resolve(model_of(VIDEO_FILE)).pipeline.origin
    with pytest.raises(InputError, match="give the video's fps"):
        frame_indices(origin, 100)
    origin = resolve(model_of(VIDEO_FILE | {"do_sample_frames": False})).pipeline.origin
    assert frame_indices(origin, 3) == [0, 1, 2]
