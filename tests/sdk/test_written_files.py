"""The files that `extract` writes, with their renamed headers, on the stand-in for CUDA."""

from pathlib import Path

import numpy as np

from fusegen import reference
from fusegen.ir.formats import PixelFormat
from fusegen.resolve import resolve
from fusegen.sdk.routes import kernel_files, kernel_for
from tests.kernels.backends import Backend, Counters
from tests.kernels.inputs import assert_same_bits, noise
from tests.sdk.pipelines import CHW, LOAD, NORMALIZE


def test_a_transform_finds_its_cuda_half(tmp_path):
    job = resolve([LOAD, {"type": "Resize", "size": 96}, NORMALIZE, CHW])
    kernel, image = kernel_for(job, plugin=True), noise((160, 90), PixelFormat.BGR, 0)
    for name, text in kernel_files(kernel, ["cuda"]).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "cuda.cpp").write_text(f'#include "cuda_kernel/{kernel.tag}.cu"\n')
    parts = "stand_in.h", f"cpu_kernel/{kernel.tag}.cpp", "stand_in_driver.h"
    source = "".join(f'#include "{part}"\n' for part in parts)
    driver = Backend("sdk", "g++", ("-DFUSEGEN_SIMD=0",)).build(
        tmp_path, source, tmp_path / "cuda.cpp", f"-I{Path(__file__).parent}"
    )
    request = [text.encode() + b"\0" for text in (f"Fusegen_{kernel.tag}", "cuda", "img_shape")]
    request += [np.float64(kernel.numbers), b"", np.int32([90, 160, 0]), image]
    tensor, _, _, counters = driver.ask(list(map(bytes, request)), 4)
    assert driver.close()[0] == 0 and Counters.from_buffer_copy(counters).launches == 1
    assert_same_bits(np.frombuffer(tensor, np.float32), reference.run(job.pipeline, image).ravel())
