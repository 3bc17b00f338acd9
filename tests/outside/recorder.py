"""
The pytest plugin that run.py puts into the package's own Python. It appends a line to the results
as each test starts, so that a crash counts as its failure, and another as it ends.
"""

import ctypes
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from results import append_result, read_results

# CUDA_ERROR_NOT_INITIALIZED, _DEINITIALIZED, _INVALID_CONTEXT and _CONTEXT_IS_DESTROYED.
NO_CONTEXT = {3, 4, 201, 709}
DETAIL_LIMIT = 4000


def unseen_failure() -> int:
    """Some tests never wait for their launches, and would pass whatever became of them."""
    result: int = ctypes.CDLL("libcuda.so.1").cuCtxSynchronize()
    return 0 if result in NO_CONTEXT else result


def describe(report: Any) -> str:
    said = re.findall(r"^telekern: .*", report.capstderr, re.M)
    return "\n".join([*said[:5], report.longreprtext[-DETAIL_LIMIT:]])


class Recorder:
    def __init__(self, results: Path, seconds: float) -> None:
        self.results, self.seconds = results, seconds
        self.reports: list[Any] = []

    def note(self, test: str, outcome: str, detail: str = "") -> None:
        append_result(self.results, test, outcome, detail)

    def conclude(self, test: str, reports: list[Any]) -> None:
        failed = [report for report in reports if report.failed]
        skipped = [report for report in reports if report.skipped]
        if failed:
            self.note(test, "failed", describe(failed[0]))
        elif skipped and not any(report.passed and report.when == "call" for report in reports):
            reason = getattr(skipped[0], "wasxfail", None)
            self.note(
                test, "skipped", skipped[0].longrepr[2] if reason is None else "expected to fail"
            )
        else:
            self.note(test, "passed")

    def give_up(self, test: str) -> None:
        self.note(test, "failed", f"it took more than {self.seconds:g} s")
        os._exit(pytest.ExitCode.INTERRUPTED)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.conclude(report.nodeid, [report])

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        done = read_results(self.results)
        items[:] = [item for item in items if item.nodeid not in done]

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self.reports = []
        self.note(item.nodeid, "failed", "the process ended")
        timer = threading.Timer(self.seconds, self.give_up, [item.nodeid])
        timer.daemon = True
        timer.start()
        yield
        unseen = unseen_failure()
        timer.cancel()
        if unseen and not any(report.failed for report in self.reports):
            said = "".join(report.capstderr for report in self.reports[-1:])[-DETAIL_LIMIT:]
            self.note(item.nodeid, "failed", f"{said}the next wait failed with CUDA error {unseen}")
        else:
            self.conclude(item.nodeid, self.reports)
        if unseen and unseen_failure():
            os._exit(
                pytest.ExitCode.INTERRUPTED
            )  # the context is lost, so the next process carries on


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--record-to", type=Path)
    parser.addoption("--record-seconds", type=float)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Recorder(config.option.record_to, config.option.record_seconds))
