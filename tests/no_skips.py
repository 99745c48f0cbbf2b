"""A pytest plug-in: with CI=true, a skipped test fails, so that a missing program cannot pass for a green run.

Optional test data is the exception. Such a skip's reason says "../shared" or "beside the repository".
"""

import os
import re

import pytest

OPTIONAL_DATA = re.compile(r"\.\./shared|beside the repository")


def _judged(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not OPTIONAL_DATA.search(reason):
            report.outcome, report.longrepr = "failed", f"with CI=true no test may be skipped: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _judged((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _judged((yield))
