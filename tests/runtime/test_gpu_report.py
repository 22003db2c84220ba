"""A step of the GPU report that fails, hangs or is missing costs only itself."""

import sys

from benchmarks import gpu_report
from fusegen.runtime.cuda import driver


def test_every_step_is_reported(monkeypatch, capsys):
    steps = [["no-such-program"], ["false"], "a reason", [sys.executable, "-c", "print(6 * 7)"]]
    monkeypatch.setattr(driver, "architectures", lambda: [90])
    monkeypatch.setattr(gpu_report, "commands", lambda: steps)
    assert gpu_report.main() == 1
    report = capsys.readouterr().out
    assert all(words in report for words in ("Left out: a reason", "\n42\n", "2 failed."))


def test_a_step_that_hangs_is_stopped_with_its_children():
    has_passed, output = gpu_report.run(["sh", "-c", "sleep 999; true"], 0.05)
    assert not has_passed and "Stopped after" in output
