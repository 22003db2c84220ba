"""A few pipeline structures for all tests to share, since each takes seconds to compile."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fusegen import reference
from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Color, Filter, Normalize, Pipeline, Resize
from fusegen.reference.encoding import store
from fusegen.resolve import resolve
from fusegen.runtime.cuda import driver
from fusegen.runtime.kernel import Kernel
from fusegen.runtime.loading.loader import Loader
from fusegen.tools.images import ImageSubject
from fusegen.tools.subject import Inputs
from tests.cli.helpers import CASES
from tests.prerequisites import require

POSE = CASES / "mmpose/configs/rtmpose-m.py"
DETECTOR = CASES / "mmdetection/configs/rtmdet-s.py"
CUDA_STUB = Path(__file__).parents[1] / "native/cuda_stub"


def small(bounds=(24, 16), mean=(1.5, 2.5, 3.5), **encoding):
    """Its result's size follows the image's, and on CUDA it needs a workspace."""
    resize = Resize(sizes.keep_ratio(sizes.fixed(*bounds)), Filter.PILLOW_BILINEAR)
    steps = resize, Normalize(mean, (50.0, 60.0, 70.0))
    return encode(Pipeline(Color.RGB, steps, batch_fill=-7.0), **encoding)


def loading(threads=1, format=None, limits=None, **origin):
    """Return the small kernel, as that of a model with this origin."""
    program = small()
    pipeline = replace(program.pipeline, origin=Origin(**origin))
    loader = Loader(pipeline, format, limits)
    return Kernel(replace(program, pipeline=pipeline), threads, loader=loader)


def expected(kernel, image, format="BGR", box=None):
    tensor = reference.run(kernel.program.pipeline, image, PixelFormat[format], box)
    return store(kernel.program, tensor)


def assert_same(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


def subject(program, **inputs):
    """Return a program as the tools see it."""
    job = replace(resolve(DETECTOR), program=program, pipeline=program.pipeline)
    return ImageSubject(job, Inputs(**inputs))


def run_cuda_on_the_host(monkeypatch):
    """Put a C++ compiler and the stand-in runtime where nvcc and the GPU would be."""
    script = Path(__file__).with_name("nvcc_on_the_host.sh")
    monkeypatch.setenv("CUDACXX", f'"{require("sh")}" "{script}" "{CUDA_STUB}"')
    monkeypatch.setattr(driver, "architectures", lambda: [86])
    monkeypatch.setattr(driver, "device_of", lambda address: 0)
