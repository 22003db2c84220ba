"""Wrap OpFuse's output as kernels for the SDK's hook."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from fusegen.emit.render import SUFFIXES, render
from fusegen.errors import ToolError, UnsupportedError
from fusegen.resolve import ImageJob
from fusegen.sdk.emit import path_for
from fusegen.sdk.hook import hook_kernel
from fusegen.sdk.opfuse.faults import CUDA_CROP, INEXACT, cuda_is_wrong, faults
from fusegen.sdk.opfuse.program import HEADER, run_opfuse
from fusegen.sdk.opfuse.source import body, system_headers
from fusegen.sdk.routes import Kernel
from fusegen.sdk.tags import static_description

_ENTRY_POINTS = {"cpu": "FuseKernel", "cuda": "FuseKernelCU"}


@dataclass(frozen=True)
class OpFuseGenerator:
    devices: Collection[str]
    program: Path | None
    """None in a dry run, which only selects kernels."""

    def kernel(self, job: ImageJob, plugin: bool) -> Kernel:
        if plugin or job.export is None:
            raise UnsupportedError("it is enabled for a kernel that only fusegen generates")
        transforms = job.export.transforms
        kernel = hook_kernel(transforms, job.export.generation)
        fault = next(faults(transforms, kernel.ops), None)
        if fault is None and not self._devices_for(kernel):
            fault = CUDA_CROP
        if fault:
            raise UnsupportedError(
                f"OpFuse cannot fuse this pipeline: {fault}; the built-in generator can"
            )
        return kernel

    def files(self, kernel: Kernel) -> dict[str, str]:
        assert self.program is not None
        op_list = json.dumps(static_description(kernel.ops))
        files = {}
        for device in self._devices_for(kernel):
            try:
                output = run_opfuse(self.program, op_list, device)
                if not re.search(rf"\b{_ENTRY_POINTS[device]}\s*\(", output.source):
                    raise ToolError(f"wrote a source that has no {_ENTRY_POINTS[device]}")
            except ToolError as error:
                raise ToolError(
                    f"{error.cause}, for {', '.join(kernel.ops)} on {device}; "
                    "check that it is CVFusion's OpFuse, or leave out --generator",
                    self.program,
                ) from None
            files[path_for(device, HEADER)] = output.header
            files[path_for(device, kernel.tag + SUFFIXES[device])] = render(
                "opfuse/kernel.jinja",
                kernel=kernel,
                device=device,
                system_headers=system_headers(output.source),
                body=body(output.source),
            )
        return files

    def warnings(self, kernels: Sequence[Kernel]) -> list[str]:
        cpu_only = [
            f"OpFuse gives {kernel.tag} no CUDA kernel: {CUDA_CROP}"
            for kernel in kernels
            if len(self._devices_for(kernel)) < len(self.devices)
        ]
        return [INEXACT, *cpu_only] if kernels else []

    def _devices_for(self, kernel: Kernel) -> list[str]:
        return [name for name in self.devices if name != "cuda" or not cuda_is_wrong(kernel.ops)]
