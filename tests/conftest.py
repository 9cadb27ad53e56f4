import hypothesis
import pytest

import support

# The same examples on every run, and no test that a busy machine can fail.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not support.has_gpu():
            item.add_marker(pytest.mark.skip(reason="no NVIDIA GPU"))


def pytest_unconfigure(config):
    """Ends the run with one plain line, in which an error of any kind counts as a failure."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

    reporter.write_line(
        f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} failed, "
        f"{count('skipped', 'xfailed')} skipped"
    )
