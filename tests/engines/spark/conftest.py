import os

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_configure():
    """With the address of a Connect server, every job finds that session active, as it would a caller's."""
    if address := os.environ.get("HMLTC_TEST_CONNECT"):
        from pyspark.sql import SparkSession

        SparkSession.builder.remote(address).getOrCreate()
