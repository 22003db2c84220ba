"""Tables of figures."""

from collections.abc import Mapping, Sequence

from fusegen.cli import terminal


def show_table(rows: Sequence[Mapping[str, str]], *, labels: int = 0) -> None:
    """Print rows under the first one's keys. The first `labels` columns are flush left."""
    widths = {name: max(len(name), *(len(row.get(name, "")) for row in rows)) for name in rows[0]}
    for index, row in enumerate([{name: name for name in widths}, *rows]):
        cells = (
            (str.ljust if column < labels else str.rjust)(row.get(name, ""), width)
            for column, (name, width) in enumerate(widths.items())
        )
        terminal.say("  ".join(cells).rstrip(), bold=index == 0)


def figure(value: float) -> str:
    """Three significant digits, however small."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
