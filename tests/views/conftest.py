import os

import pytest


@pytest.fixture(scope="session")
def lacking():
    """Call it with what this machine lacks. The test is skipped, but never in CI."""
    return lambda what: (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
