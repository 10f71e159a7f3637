import numpy as np
import pytest
from harness import assert_same, check_cases, check_node, check_refusal, check_session, floats, ints, normal, run_node

IMAGE = normal(2, 3, 5, 7)


@pytest.mark.parametrize(
    "attributes",
    [
        {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"},
        {"nearest_mode": "round_prefer_ceil"},
        {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"},
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
    ],
)
def test_resize(attributes):
    scales = [floats(1, 1, 2, 0.6), floats(1, 1, 1, 1.5)]
    check_cases("Resize", [[IMAGE, None, each] for each in scales], opset=18, **attributes)
    sizes = [ints(2, 3, 1, 9), ints(2, 3, 11, 4)]
    check_cases("Resize", [[IMAGE, None, None, each] for each in sizes], opset=18, **attributes)


def test_resize_crops_and_keeps_proportions():
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    check_cases("Resize", [[IMAGE, floats(0.1, -0.2, 0.9, 1.1), None, ints(4, 6)]], mode="linear", axes=[2, 3], **crop)
    check_cases("Resize", [[IMAGE, None, None, ints(9, 9)]], axes=[2, 3], keep_aspect_ratio_policy="not_larger")


@pytest.mark.parametrize(("op_type", "opset"), [("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_earlier_versions(op_type, opset, mode):
    check_cases(op_type, [[IMAGE, floats(1, 1, 1.5, 3)]], opset=opset, mode=mode)


@pytest.mark.parametrize(("mode", "padding"), [("linear", "zeros"), ("nearest", "border"), ("cubic", "reflection")])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample(mode, padding, align):
    cases = [[IMAGE, normal(2, 3, width, 2)] for width in (9, 0)]
    check_cases("GridSample", cases, mode=mode, padding_mode=padding, align_corners=align)


def test_grid_sample_casts_integers_towards_zero():
    image, grid = np.array([[[[0, 10, -10]]]], np.int32), floats([[[-0.125, 0], [0.9375, 0]]])
    assert_same(run_node("GridSample", image, grid, align_corners=1), [np.array([[[[8, -8]]]], np.int32)])


@pytest.mark.parametrize("alignment", ["pytorch_half_pixel", "tf_crop_and_resize"])
def test_a_scale_that_leaves_one_element_and_a_fraction(alignment):
    inputs = [IMAGE, floats(0, 0, 0.2, 0.1, 1, 1, 0.9, 0.8), floats(1, 1, 0.3, 1.5)]
    check_cases("Resize", [inputs], mode="linear", coordinate_transformation_mode=alignment)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_corners_meet_at_a_scale_that_gives_no_whole_size(mode):
    """As PyTorch exports `interpolate(x, scale_factor=(1.5, 0.6), align_corners=True)`."""
    options = {"mode": mode, "coordinate_transformation_mode": "align_corners", "opset": 20}
    check_node("Resize", IMAGE, None, floats(1, 1, 1.5, 0.6), constant=[2], **options)
    check_session("Resize", IMAGE, None, floats(1, 1, 1.5, 0.6), **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_scales_that_change_no_size_change_nothing(mode):
    check_cases("Resize", [[x, None, floats(1, 1, 1.1, 1.1)] for x in (IMAGE, normal(1, 1, 5, 12))], mode=mode)


def test_an_axis_with_a_scale_of_one_is_not_shifted():
    options = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "round_prefer_ceil"}
    check_cases("Resize", [[IMAGE, floats(), floats(1, 1, 1, 2)]], opset=11, **options)


def test_affine_grid():
    check_cases("AffineGrid", [[normal(2, 2, 3), ints(2, 1, *sizes)] for sizes in [(3, 4), (5, 2)]])


@pytest.mark.parametrize("attributes", [{"opset": 10}, {"sampling_ratio": 2, "spatial_scale": 0.5}])
def test_regions(attributes):
    cases = [[IMAGE, floats([0.5, 1, 6, 4.2], [-1, 2, 3, 9]), ints(1, 0)]]
    check_cases("RoiAlign", cases, output_height=2, output_width=3, **attributes)


def test_refusals():
    check_refusal("scales above 0", "Resize", IMAGE, None, floats(1, 1, np.nan, 1))
    check_refusal("scales or sizes, found neither", "Resize", IMAGE)
    check_refusal("batch indices to be from 0 to 1", "RoiAlign", IMAGE, floats([0, 0, 1, 1]), ints(2))


def test_a_place_between_two_elements_goes_the_preferred_way():
    check_cases("Resize", [[np.arange(14, dtype=np.float32)[None], None, None, ints(1, 19)]])
