"""The docs' links lead somewhere, and the commands that they and --help show are real.

tests/examples runs the worked examples.
"""

import re
import shlex
from pathlib import Path

import click
import numpy as np
import pytest
from markdown_it import MarkdownIt

from fusegen.cli import COMMANDS, main, spread_cfg_options
from tests.prerequisites import require, require_module

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    for token in MarkdownIt().enable("table").parse(page.read_text("utf-8")):
        yield token
        yield from token.children or ()


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    found = list(tokens(page))
    titles = (found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def command_lines(text):
    """A remark after a command starts with # or with two spaces."""
    return re.findall(r"^ *fusegen (.*?)(?:  | #|$)", re.sub(r"\\\n *", "", text), re.M)


def parse(line, *, whole):
    """Prose may leave out what is required, and write PLACEHOLDERS, so there only names count."""
    name, *arguments = shlex.split(line)
    if name == "COMMAND":
        return
    assert name in COMMANDS, line
    command = main.get_command(None, name)
    if whole:
        command.make_context(name, spread_cfg_options(arguments))
    else:
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in arguments if word.startswith("-")} <= known | {"--help"}, line


@each_page
def test_links_resolve(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_table_rows_are_whole(page):
    lines = page.read_text("utf-8").splitlines()
    for start, end in (token.map for token in tokens(page) if token.type == "table_open"):
        bars = {line: len(re.findall(r"(?<!\\)\|", line)) for line in lines[start:end]}
        assert [line for line, count in bars.items() if count != bars[lines[start]]] == []


def test_nothing_says_to_install_fusegen_from_pypi():
    texts = {path: path.read_text("utf-8") for path in (*PAGES, *ROOT.glob("fusegen/**/*.py"))}
    assert [
        path for path in texts if re.search(r"fusegen\[|install .?fusegen.?$", texts[path], re.M)
    ] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {ROOT / link for link in links(PAGES[0])}


def test_command_lines_parse():
    code = [
        t
        for page in PAGES
        for t in tokens(page)
        if t.type in ("fence", "code_block", "code_inline")
    ]
    lines = [(line, token.block) for token in code for line in command_lines(token.content)]
    paths = [path for line, _ in lines for path in re.findall(r"\bcases/\S+", line)]
    assert len(lines) > 30 and paths
    for line, is_whole in lines:
        parse(line, whole=is_whole)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_examples_in_help_parse():
    commands = main, *(main.get_command(None, name) for name in COMMANDS)
    lines = [line for command in commands for line in command_lines(command.epilog)]
    assert len(lines) > len(commands)
    for line in lines:
        parse(line, whole=True)


@pytest.mark.parametrize("line", ["verify a.py --fast", "build a.py", "cost a.py --size big"])
def test_a_wrong_command_line_is_noticed(line):
    with pytest.raises(click.UsageError):
        parse(line, whole=True)


def run_example(page, number):
    require("c++")
    examples = [token.content for token in tokens(ROOT / page) if token.info == "python"]
    names = {}
    exec(examples[number], names)
    return names


def test_the_readme_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    tensor = run_example("README.md", 0)["tensor"]
    assert (tensor.shape, tensor.dtype) == ((3, 640, 640), "float32")


def test_the_example_of_build_and_extract_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = run_example("docs/python.md", 2)
    assert names["result"].refused and not names["library"].changes.up_to_date


def test_the_kernel_equals_the_mmcv_code_that_it_replaces(monkeypatch):
    require_module("mmcv")
    monkeypatch.chdir(ROOT)
    assert run_example("docs/python.md", 1)["difference"] == 0


def test_the_video_example_maps_boxes_back_and_drops_those_in_the_padding(monkeypatch, tmp_path):
    av, path = require_module("av"), str(tmp_path / "clip.avi")
    with av.open(path, "w") as video:
        stream = video.add_stream("mpeg4", width=320, height=180)
        frame = av.VideoFrame.from_ndarray(np.zeros((180, 320, 3), np.uint8), format="rgb24")
        video.mux([*stream.encode(frame), *stream.encode()])
    monkeypatch.chdir(ROOT)
    analyse = run_example("docs/python.md", 4)["analyse"]
    found = np.array([[20, 40, 100, 400, 0.9], [0, 400, 50, 500, 0.9], [0, 0, 9, 9, 0.1]])
    ((boxes, shape),) = analyse(path, lambda _: found, np.shape)
    assert boxes.tolist() == [[10, 20, 50, 180]] and shape == (1, 3, 224, 224)


def test_the_clip_example_takes_the_sampled_frames_in_order(monkeypatch, tmp_path):
    av, path = require_module("av"), str(tmp_path / "clip.mp4")
    with av.open(path, "w") as video:
        stream = video.add_stream("mpeg4", width=96, height=64)
        for level in range(0, 160, 10):
            pixels = np.full((64, 96, 3), level, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode())
    monkeypatch.chdir(ROOT)
    inputs = run_example("docs/python.md", 3)["inputs_of"](path)["inputs"]
    assert inputs.shape == (1, 24, 3, 256, 256)
    assert inputs[0, :8, 0, 0, 0] * 58.395 + 123.675 == pytest.approx(range(10, 160, 20), abs=3)
