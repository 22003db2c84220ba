"""A voxel program in words, a step to a row."""

from collections.abc import Iterator

from fusegen.lidar.ir import Mean, Range, VoxelProgram


def describe(program: VoxelProgram) -> Iterator[tuple[str, str]]:
    pipeline, grid, encoder = program.pipeline, program.pipeline.grid, program.encoder
    yield "load", f"columns {_listed(pipeline.key.columns)} of {pipeline.key.width} float32"
    if rule := pipeline.sweeps:
        words = [f"up to {rule.count} earlier scans, moved into the key frame"]
        if rule.time_column is not None:
            words.append(f"column {rule.time_column} becomes the time lag")
        if rule.remove_close:
            words.append("their points within 1 m in both x and y are dropped")
        if rule.pad_empty:
            words.append(f"without any, the key frame is repeated {rule.count} more times")
        yield "sweeps", "; ".join(words)
    if pipeline.filter:
        yield "filter", f"keeps what is strictly inside {_span(pipeline.filter)}"
    cells = f"{' x '.join(map(str, grid.cells))} cells of {_listed(grid.size, ' x ')}"
    yield "grid", f"{cells} over {_span(grid.range)}"
    if caps := pipeline.caps:
        yield "voxelize", f"the first {caps.voxels:,} voxels keep their first {caps.points} points"
    else:
        yield "voxelize", "dynamic: each point keeps its row, and gets its cell or -1"
    if isinstance(encoder, Mean):
        yield "mean", f"of each voxel's first {encoder.features} columns"
    elif encoder:
        appended = {
            "its offset from the pillar's mean": encoder.cluster,
            "its offset from the pillar's centre": encoder.center,
            "its distance": encoder.distance,
        }
        gains = ", ".join(name for name in appended if appended[name]) or "nothing"
        overwrites = "; the centre's offset also replaces x, y and z"
        yield (
            "decorate",
            f"a point gains {gains}" + overwrites * (encoder.legacy and encoder.center),
        )
    shape = f"[M, {_listed(program.row_shape)}]"
    yield "store", f"{program.dtype} {shape}, with coors as (batch, {', '.join(program.order)})"


def _listed(values: tuple[float, ...], separator: str = ", ") -> str:
    return separator.join(f"{value:g}" for value in values)


def _span(bounds: Range) -> str:
    return f"({_listed(bounds.low)}) to ({_listed(bounds.high)})"
