"""The `on` fixture runs a test with the arrays of each library, on each device.

Tests marked `gpu` are skipped on a machine without one, unless `-m gpu` asks for them.
"""

import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import numpy as np
import pytest
import tuplewise as tw
from places import ON_A_GPU, ON_THE_CPU


def pytest_collection_modifyitems(config, items):
    if len(tw.devices()) == 1 and config.option.markexpr != "gpu":
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="this machine has no NVIDIA GPU"))


@pytest.fixture(
    params=[*ON_THE_CPU, *(pytest.param(name, marks=pytest.mark.gpu) for name in ON_A_GPU)]
)
def on(request):
    with (ON_THE_CPU | ON_A_GPU)[request.param]() as place:
        yield place


@pytest.fixture
def without_pyarrow(monkeypatch):
    """`unique` and `columns` then take a pandas frame as an array."""
    monkeypatch.setattr("tuplewise._tables.find_spec", lambda name: None)


@pytest.fixture
def random():
    return np.random.default_rng(7)
