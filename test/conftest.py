"""Puts the build under test first on PATH, for the system and vdev tests and all that they start."""

import os
import signal
import tempfile

import pytest

pytest.register_assert_rewrite("harness")


def pytest_configure(config: pytest.Config) -> None:
    from harness import BIN

    os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}:/usr/sbin:/sbin"
    # A shell's background job starts with these ignored, and so would every program under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    state_home = tempfile.TemporaryDirectory(prefix="trib-test-state-")  # for `tribd --local`
    config.add_cleanup(state_home.cleanup)
    os.environ["XDG_STATE_HOME"] = state_home.name
    if "TRIB_LAB" not in os.environ:
        for name in [name for name in os.environ if name.startswith("TRIB_") and name != "TRIB_BUILD"]:
            del os.environ[name]
