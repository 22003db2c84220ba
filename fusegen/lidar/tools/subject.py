"""A voxel kernel as the subject of the tools."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fusegen.errors import blaming
from fusegen.lidar import reference
from fusegen.lidar.clouds import read_points
from fusegen.lidar.gpu import Gpu, voxel_runtime
from fusegen.lidar.native import Device
from fusegen.lidar.tools import cost, samples
from fusegen.lidar.tools.explain import describe
from fusegen.lidar.tools.gpu import CheckedGpu
from fusegen.lidar.tools.harness import harness_files
from fusegen.lidar.tools.samples import Cloud, CloudCase
from fusegen.lidar.voxelizer import Voxelizer, Voxels
from fusegen.resolve import CloudJob
from fusegen.runtime.cuda.queue import Queue
from fusegen.tools.counts import total
from fusegen.tools.explain import Explanation
from fusegen.tools.explain.steps import Row
from fusegen.tools.subject import BackEnd, Call, Inputs, Peer, Reference, Trial, Workload

_EDGE_SIZES = 20_000, 257, 256, 255, 1, 0
_STREET_POINTS = 30_000


class CloudSubject:
    unit = "cloud"
    difference = staticmethod(reference.difference)

    def __init__(self, job: CloudJob, inputs: Inputs) -> None:
        self.inputs, self._job, self._program = inputs, job, job.program

    def reference(self) -> Reference:
        return Reference("NumPy", partial(reference.voxelize, self._program))

    def given_cases(self) -> list[CloudCase]:
        width = self._program.pipeline.key.width
        return [
            CloudCase(path.name, Cloud(read_points(path, width))) for path in self.inputs.points
        ]

    def synthetic_cases(self, count: int) -> list[CloudCase]:
        rng = np.random.default_rng(self.inputs.seed % 2**64)
        sizes = *_EDGE_SIZES, *rng.integers(_EDGE_SIZES[0] // 4, size=count).tolist()
        clouds = (samples.edge_case_cloud(self._program.pipeline, n, rng) for n in sizes[:count])
        return [CloudCase(f"synthetic cloud {i}", cloud) for i, cloud in enumerate(clouds)]

    def trials(self, cases: Sequence[CloudCase], reference: Reference) -> Iterator[Trial]:
        for case in cases:
            expected = reference.run(*case.cloud)
            yield Trial((case,), expected, expected.voxels.size)

    def describe(self, cases: Sequence[CloudCase]) -> dict[str, str]:
        sizes = [len(case.cloud.points) for case in cases]
        return {"Points": f"from {min(sizes):,} to {max(sizes):,} in the key frame"}

    def back_ends(self, device: str) -> Iterator[BackEnd]:
        if device == "cuda":
            runtime = voxel_runtime(self._program)
            gpu = CheckedGpu(queue=Queue(runtime))
            prepare = partial(_on_cuda, Voxelizer(self._program, gpu), gpu)
            yield BackEnd(f"CUDA on {runtime.device_name()}", prepare, runtime)
            return
        for name, portable in ("SIMD", False), ("portable", True):
            voxelizer = Voxelizer(self._program, Device(portable), self._job.saved)
            yield BackEnd(name, partial(_on_cpu, voxelizer))

    def workloads(self, batch_sizes: Sequence[int]) -> list[Workload]:
        found = []
        for trial in self.trials(self.given_cases() or [self._street()], self.reference()):
            (case,), rows = trial.cases, len(trial.expected.coors)
            counts = cost.count_cloud(self._program, case.cloud)
            label = f"{case}: {counts.points:,} points, {rows:,} rows"
            details = {"points": counts.points, "rows": rows, "dropped": counts.dropped._asdict()}
            work = total(step.fused for step in counts.steps)
            found.append(Workload(trial, work, label, case.report() | details))
        return found

    def peer(self, device: str) -> AbstractContextManager[Peer | None]:
        run = self.reference().run
        return nullcontext(Peer("NumPy", lambda trial: partial(run, *trial.cases[0].cloud)))

    def harness(
        self, reference: Reference, trials: Iterable[Trial], workloads: Sequence[Workload]
    ) -> dict[str, str | bytes]:
        return harness_files(self._program, trials, workloads)

    def cost(self) -> dict[str, Any]:
        scans = self.given_cases()
        with blaming(self._job.model.path):
            report = cost.report(self._program, scans[0] if scans else self._street(), bool(scans))
        return report | {"notes": [*report["notes"], *self._job.notes]}

    def explain(self) -> Explanation:
        obstacle = (
            "MMDeploy's SDK has no such steps to compare with; `fusegen build` generates them"
        )
        return Explanation([Row(*row) for row in describe(self._program)], (), obstacle)

    def _street(self) -> CloudCase:
        cloud = samples.street_cloud(
            self._program.pipeline, _STREET_POINTS, np.random.default_rng(0)
        )
        return CloudCase("a synthetic street", cloud)


def _on_cpu(kernel: Voxelizer, trial: Trial) -> Call:
    """The whole call is timed, with its allocations, since a caller cannot pass outputs."""
    latest: list[Voxels] = []

    def run(_stream: int | None) -> None:
        latest[:] = [kernel(*trial.cases[0].cloud)]

    return Call(run, latest.pop)


def _on_cuda(kernel: Voxelizer, gpu: Gpu, trial: Trial) -> Call:
    call = kernel.prepare(*trial.cases[0].cloud)

    def run(stream: int | None) -> None:
        call.run(replace(gpu, queue=Queue(gpu.queue.runtime, (), stream)))

    return Call(run, call.result, call.scans)
