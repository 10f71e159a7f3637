"""Every case that the onnx package ships, through a saved executable, and the exact list of those that do not pass."""

import re
from pathlib import Path

import onnx
import pytest

import pliant

DATA = Path(onnx.__file__).parent / "backend/test/data"
SETS = ["node", "simple", "pytorch-converted", "pytorch-operator"]

IMAGES = [
    "bmp_rgb",
    "jpeg2k_rgb",
    "jpeg_bgr",
    "jpeg_grayscale",
    "jpeg_rgb",
    "png_rgb",
    "pnm_rgb",
    "tiff_rgb",
    "webp_rgb",
]
# The operator that each case is refused for.
REFUSED = {
    **{f"node/test_image_decoder_decode_{image}": "ImageDecoder" for image in IMAGES},
    "simple/test_gradient_of_add": "Gradient",
    "simple/test_gradient_of_add_and_mul": "Gradient",
}
# Their expected values are one random draw, taken at a point of numpy's stream that the model does not tell.
OTHER_DRAW = [f"node/test_bernoulli{kind}{form}" for kind in ("", "_double", "_seed") for form in ("", "_expanded")]


@pytest.mark.parametrize("name", SETS)
def test_only_the_listed_cases_do_not_pass(cli, name):
    expected = {case: f"these operators are not supported: .*{operator}, " for case, operator in REFUSED.items()}
    expected |= dict.fromkeys(OTHER_DRAW, r"\d+ of 10 elements differ; at \[\d\], expected [01], found [01]$")
    expected = {case: reason for case, reason in expected.items() if case.startswith(f"{name}/")}

    *lines, summary = cli("test", DATA / name, status=1 if expected else 0).splitlines()
    failures = dict(line.removeprefix(f"FAILED {DATA}/").split(": ", 1) for line in lines)
    assert {case: failures[case] for case in failures.keys() - expected.keys()} == {}
    # A draw without a seed matches the expected one now and then.
    lucky = {case for case in OTHER_DRAW if "_seed" not in case} - failures.keys()
    expected = {case: reason for case, reason in expected.items() if case not in lucky}
    assert failures.keys() == expected.keys()
    for case, reason in expected.items():
        assert re.search(reason, failures[case]), case
    assert summary == f"{len(list((DATA / name).glob('*/model.onnx'))) - len(expected)} passed, {len(expected)} failed"


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_comes_at_load_and_names_the_operator(case):
    with pytest.raises(pliant.UnsupportedError, match=REFUSED[case]):
        pliant.load(DATA / case / "model.onnx")
