from pathlib import Path

import pytest
from emulator import Arm


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the part that CI runs")
    parser.addoption("--cases", action="append", default=[], type=Path, help="more folders in ONNX's test layout")


@pytest.fixture(scope="session")
def arm_runtime(tmp_path_factory):
    """Gives the one process for a CPU."""
    started = {}
    yield lambda cpu: started.get(cpu) or started.setdefault(cpu, Arm(cpu, tmp_path_factory.mktemp("arm")))
    for arm in started.values():
        arm.close()


@pytest.fixture(params=["cortex-a72", "neoverse-v1"])
def arm(request, arm_runtime):
    return arm_runtime(request.param)
