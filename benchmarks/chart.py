"""The README's chart."""

from pathlib import Path


def draw(bars: list[tuple[str, str, float]], path: Path) -> None:
    """Each bar is a workload, its fastest peer, and how many times faster fusegen is."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    workloads, peers, ratios = zip(*reversed(bars), strict=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fusegen", "font.size": 10}):
        figure = Figure(figsize=(8, 3.6), layout="constrained")
        axes = figure.subplots()
        labels = [f"{ratio:.1f}x {peer}" for peer, ratio in zip(peers, ratios, strict=True)]
        axes.bar_label(axes.barh(workloads, ratios, color="#2f6fb3"), labels, padding=4)
        axes.axvline(1, color="#444444", linewidth=1)
        axes.set_xlim(0, max(ratios) * 1.3)
        axes.set_xlabel("Times faster than the fastest peer, exact or not, on one thread")
        axes.spines[["top", "right"]].set_visible(False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None})
