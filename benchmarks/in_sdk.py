"""Fused against unfused inside a build of the MMDeploy SDK, on one thread.

python -m benchmarks.in_sdk MODELS                  writes the models
python -m benchmarks.in_sdk MODELS libmmdeploy.so   times them, in an SDK built for MODELS/fused
"""

import argparse
import statistics
from pathlib import Path

import fusegen
from benchmarks import machine
from benchmarks.compare import print_table
from benchmarks.peers.sdk import open_sdk, preprocessor, write_model
from benchmarks.workloads import CASES, picture
from fusegen.discover.sources import read_source
from fusegen.frontends.export import ExportOptions, export
from fusegen.ir.geometry import Size
from fusegen.options import Options
from fusegen.sdk.stamp import plan_enable

_MODELS = {
    "short edge 256, crop 224": ("mmpretrain/configs/resnet50.py", None),
    "keep ratio 1333x800, pad": ("mmdetection/configs/atss-r50.py", None),
    "512x512": ("mmsegmentation/configs/pspnet-r50-ade20k.py", (512, 512)),
}
_SOURCES = (
    (Size(500, 375), Size(1920, 1080)),
    (Size(640, 480), Size(1920, 1080)),
    (Size(1920, 1080),),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path)
    parser.add_argument("library", type=Path, nargs="?")
    given = parser.parse_args()
    for name, (config, shape) in _MODELS.items():
        transforms = export(read_source(CASES / config), ExportOptions(shape))
        write_model(given.models / "unfused" / name, transforms)
        plan_enable(write_model(given.models / "fused" / name, transforms), Options()).apply()
    if given.library is None:
        return

    machine.keep_pages()
    machine.use_one_core()
    sdk, rows, ratios = open_sdk(given.library.absolute()), [], []
    for name, sizes in zip(_MODELS, _SOURCES, strict=True):
        for size in sizes:
            image = picture(size)
            calls = {
                way: preprocessor(sdk, given.models / way / name, image)
                for way in ("unfused", "fused")
            }
            unfused, fused = (t.median for t in fusegen.Timer(31, 0.02).compare(calls).values())
            ratios.append(unfused / fused)
            rows.append(
                [
                    name,
                    str(size),
                    f"{unfused * 1e3:.3f}",
                    f"{fused * 1e3:.3f}",
                    f"{ratios[-1]:.1f}x",
                ]
            )
    print(machine.describe())
    print_table(["Pipeline", "Source", "Unfused, ms", "Fused, ms", "Faster by"], rows)
    print(f"\n{statistics.geometric_mean(ratios):.1f}x on geometric mean.")


if __name__ == "__main__":
    main()
