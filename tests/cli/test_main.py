"""What every command has in common."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fusegen import __version__
from fusegen.cli import COMMANDS, main
from fusegen.cli.commands import cmake_dir
from tests.cli.helpers import CLASSIFIER, export, fusegen

OWN_PAGES = {
    "build": ["python.md"],
    "explain": ["evaluation.md"],
    "verify": ["exactness.md"],
    "bench": ["exactness.md", "lidar.md"],
    "cost": ["exactness.md"],
}


@pytest.mark.parametrize("command", ["", *COMMANDS, "bench --sparse"])
def test_help_has_an_example(command):
    assert "Example" in fusegen(*command.split(), "--help").stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_documented(name):
    docs = Path(__file__).parents[2] / "docs"
    pages = [(docs / page).read_text("utf-8") for page in ["cli.md", *OWN_PAGES.get(name, [])]]
    assert f"fusegen {name}" in pages[0]
    for option in main.get_command(None, name).params:
        if option.opts[-1].startswith("--") and not option.hidden:
            assert option.opts[-1] in "".join(pages)


@pytest.mark.parametrize("command", [["extract"], ["plugin", "-o", "a.so", "--library", __file__]])
def test_a_missing_checkout_is_the_same_kind_of_error_everywhere(tmp_path, command):
    model, missing = export(tmp_path, CLASSIFIER), tmp_path / "missing"
    fusegen("enable", model, "--plugin")
    assert str(missing) in fusegen(*command, model, "--mmdeploy", missing, status=1).stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fusegen", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"numpy", "jinja2", "rich", "mmengine", "yaml"})


def test_version():
    assert __version__ in fusegen("--version").stdout


def test_an_unknown_command_is_wrong_usage():
    assert "No such command" in fusegen("options", status=2).stderr


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyError("x"), 1, "FUSEGEN_DEBUG=1"),
        (PermissionError(13, "Permission denied", "a/b"), 1, "error: a/b: Permission denied\n"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_nothing_ends_in_a_traceback(monkeypatch, error, status, message):
    def callback():
        raise error

    monkeypatch.delenv("FUSEGEN_DEBUG", raising=False)
    monkeypatch.setattr(cmake_dir.command, "callback", callback)
    result = fusegen("cmake-dir", status=status)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_traceback_can_be_asked_for(monkeypatch):
    monkeypatch.setenv("FUSEGEN_DEBUG", "1")
    monkeypatch.setattr(cmake_dir.command, "callback", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main(["cmake-dir"])


def on_terminal(arguments, **variables):
    pty = pytest.importorskip("pty")
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "fusegen", *arguments]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment) as process:
        os.close(terminal)
        output = b""
        try:
            while chunk := os.read(reader, 4096):
                output += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(reader)
    assert process.returncode == 0, output
    return output.decode()


def test_only_a_terminal_gets_colour_and_progress(tmp_path):
    arguments = ["extract", str(export(tmp_path, CLASSIFIER)), "--dry-run"]
    shown = on_terminal(arguments)
    assert "Reading models" in shown
    assert "\x1b[1mWould fuse" in shown
    assert "\x1b[1mWould fuse" not in on_terminal(arguments, NO_COLOR="1")
    piped = fusegen(*arguments)
    assert "\x1b" not in piped.stdout
    assert piped.stderr == ""


def test_an_ascii_terminal_can_show_any_name(tmp_path):
    model = export(tmp_path / "modèle", CLASSIFIER)
    assert "mod\\xe8le" in on_terminal(["disable", str(model)], PYTHONIOENCODING="ascii")


def test_the_command_says_what_a_bare_install_lacks():
    code = "import sys; sys.modules['click'] = None; import fusegen.cli"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.endswith("again without --no-deps\n")
