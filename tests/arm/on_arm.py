"""A plugin with which other suites check Arm's results: `Model.run` gives those in place of this machine's."""

import functools
import tempfile

import pytest
from emulator import Arm

import pliant


def run_on(arm, model, run_here, feed, **limits):
    """The run here refuses bad inputs as the test expects, and settles their ranks."""
    results = run_here(feed, **limits)
    if any(port.key_dtype for port in (*model.inputs, *model.outputs)):
        return results
    return arm.run(model, feed)


@pytest.fixture(scope="session", autouse=True)
def models_run_on_arm():
    load = pliant.load

    def load_for_arm(*arguments, **options):
        model = load(*arguments, **options)
        if not options.get("functions"):
            model.run = functools.partial(run_on, arm, model, model.run)
        return model

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        arm = Arm("neoverse-v1", folder)
        patch.setattr(pliant, "load", load_for_arm)
        yield
        arm.close()
