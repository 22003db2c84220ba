"""--cfg-options, as mmengine's tools spell it, and --alias."""

import re
from typing import Any

import click

from fusegen.cli.options import stacked

_CFG_OPTIONS = "--cfg-options"


def _require_pairs(words: tuple[str, ...], example: str) -> None:
    for word in words:
        if not re.match(r"[^=\s]+\s*=", word.strip()):
            raise click.BadParameter(f"{word!r} has no name and =; write it as {example}")


def _parse_cfg_options(_context: object, _option: object, words: tuple[str, ...]) -> Any:
    if not words:
        return None
    from argparse import ArgumentParser, Namespace

    from mmengine import DictAction

    _require_pairs(words, "model.data_preprocessor.std=[1,1,1]")
    parsed = Namespace(options=None)
    try:
        DictAction([_CFG_OPTIONS], "options")(ArgumentParser(), parsed, words)
    except (AssertionError, RecursionError) as error:
        raise click.BadParameter(str(error)) from None
    return parsed.options


def _parse_aliases(_context: object, _option: object, words: tuple[str, ...]) -> Any:
    _require_pairs(words, "MyResize=Resize, or AddCaption= for a step that leaves the image alone")
    pairs = (word.partition("=") for word in words)
    return {name.strip(): stock.strip() or None for name, _, stock in pairs} or None


override_options = stacked(
    click.option(
        _CFG_OPTIONS,
        multiple=True,
        callback=_parse_cfg_options,
        metavar="KEY=VALUE...",
        help="Change the config, as mmengine's tools do: model.data_preprocessor.std=[1,1,1]",
    ),
    click.option(
        "--alias",
        "aliases",
        multiple=True,
        callback=_parse_aliases,
        metavar="NAME=STOCK",
        help="A custom type equals this stock one. With no STOCK, that step leaves the image "
        "alone. Repeatable.",
    ),
)
