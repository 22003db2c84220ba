"""Whatever a config does costs only its own model."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fusegen.discover.configs import isolation
from fusegen.discover.sources import read_source
from fusegen.errors import FusegenError, ToolError
from fusegen.survey import survey
from tests.discover.zoo import CLASSIFIER, codebase, counting, write

FAULTY = {
    "raises": ("raise KeyboardInterrupt", "KeyboardInterrupt"),
    "exits": ("import sys; sys.exit(0)", "SystemExit"),
    "asks": ("input()", "EOFError"),
    "dies": ("import os; os._exit(3)", "exit status 3"),
    "killed": ("import os; os.kill(os.getpid(), 9)", "signal 9"),
    "loops": ("while True: pass", "time limit of 1.5 s"),
    "inherits": ("_base_ = 'inherits.py'", "inherits from itself"),
}
UNTIDY = {
    "prints": "import os, sys; print(1); os.write(1, b'}'); os.write(2, b'!'); sys.stdout.close()",
    "moves": "import os, sys; os.chdir('/'); os.environ['LEAK'] = '1'; sys.path.clear()",
    "rebinds": "import builtins; builtins.round = None",
    "forks": "import os; os.fork()",
    "checks": "import os, colorsys; print(round(1.0)); assert 'LEAK' not in os.environ",
}


def test_each_fault_costs_one_model(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("FUSEGEN_CONFIG_TIMEOUT", "1.5")
    configs = {name: text + CLASSIFIER for name, text in UNTIDY.items()}
    for name, (text, _) in FAULTY.items():
        configs |= {name: text, f"after_{name}": CLASSIFIER}
    models = survey([codebase(tmp_path, **configs)], jobs=1).models

    assert [model.name for model in models] == list(configs)
    for model in models:
        if model.name in FAULTY:
            assert model.reason.startswith(f"{model.path}: ")
            assert FAULTY[model.name][1] in model.reason
        else:
            assert model.transforms, model.reason
    assert capfd.readouterr() == ("", "")


def test_a_base_is_run_once_and_no_child_changes_it(tmp_path):
    write(tmp_path / "configs/base.py", counting(tmp_path / "log") + CLASSIFIER)
    plain = "_base_ = 'base.py'\n"
    edits = plain + "_base_.test_pipeline[1].crop_size = 8\n_base_.data_preprocessor.mean[0] = 9"
    first, edited, last = survey([codebase(tmp_path, a=plain, b=edits, c=plain)]).models
    assert (edited.transforms[1]["crop_size"], edited.transforms[2]["mean"]) == (8, [9, 2, 3])
    assert (last.transforms[1]["crop_size"], last.transforms[2]["mean"]) == (224, [1, 2, 3])
    assert first.transforms == last.transforms
    assert (tmp_path / "log").read_text() == "x"


def test_threads_get_their_own_answers(tmp_path):
    paths = [write(tmp_path / f"{n}.py", f"x = {n}") for n in range(12)] * 2
    with ThreadPoolExecutor(4) as threads:
        answers = [config.values["x"] for config in threads.map(read_source, paths)]
    assert answers == [*range(12)] * 2


def test_an_unguarded_program_with_a_daemonic_worker(tmp_path):
    program = """
    import multiprocessing
    from fusegen.discover.sources import read_source

    def show(name):
        print(read_source(name).values["x"], flush=True)

    show("1.py")
    loader = multiprocessing.get_context("fork").Process(target=show, args=["2.py"], daemon=True)
    loader.start()
    loader.join()
    show("3.py")
    """
    for number in (1, 2, 3):
        write(tmp_path / f"{number}.py", f"x = {number}")
    command = [sys.executable, "-W", "error", write(tmp_path / "main.py", program)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("1\n2\n3\n", "")


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for the worker in /proc")
@pytest.mark.parametrize(
    ("ending", "loop", "seconds"),
    [
        (signal.SIGKILL, "while True: pass", "600"),
        (signal.SIGINT, "sum(range(10**15))", "600"),
        (signal.SIGKILL, "sum(range(10**15))", "1"),
    ],
    ids=["killed", "interrupted", "killed while the worker holds the GIL"],
)
def test_no_worker_outlives_its_parent(tmp_path, ending, loop, seconds):
    note = tmp_path / "pid"
    text = f"import os, pathlib\npathlib.Path({str(note)!r}).write_text(str(os.getpid()))\n{loop}"
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from fusegen.survey import survey; survey(sys.argv[1:])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, write(tmp_path / "a.py", text)],
        env={**os.environ, "FUSEGEN_CONFIG_TIMEOUT": seconds},
        stderr=subprocess.DEVNULL,
    ) as parent:
        wait_for(lambda: note.exists() and note.read_text())
        parent.send_signal(ending)
    wait_for(lambda: not is_running(note.read_text()))


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for the worker in /proc")
def test_a_worker_that_has_retired_is_replaced(tmp_path):
    text = "import os\nx = os.getpid()"
    first = read_source(write(tmp_path / "a.py", text)).values["x"]
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: not is_running(first))
    assert read_source(write(tmp_path / "b.py", text)).values["x"] != first


@pytest.mark.skipif(sys.platform != "linux", reason="memory is limited on Linux only")
def test_a_config_cannot_take_all_memory(tmp_path):
    with pytest.raises(FusegenError, match="line 1: MemoryError"):
        read_source(write(tmp_path / "a.py", "x = len(bytes(5 << 30))"))


def test_a_worker_that_cannot_start_says_why():
    with pytest.raises(ToolError, match=r"failed to start: .*No module named 'no_such_handler'"):
        isolation.Pool("no_such_handler", 1).call({}, 1)


@pytest.mark.parametrize("value", ["soon", "0", "nan", "inf"])
def test_a_bad_time_limit(tmp_path, monkeypatch, value):
    monkeypatch.setenv("FUSEGEN_CONFIG_TIMEOUT", value)
    with pytest.raises(FusegenError, match="FUSEGEN_CONFIG_TIMEOUT"):
        read_source(write(tmp_path / "a.py", ""))
