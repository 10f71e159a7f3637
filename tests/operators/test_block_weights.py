"""com.microsoft's operators on weights of a few bits, which have a scale for each block."""

import ml_dtypes
import numpy as np
import pytest
from harness import assert_same, check_node, check_refusal, integers, ints, load, normal, run_node, single_node

MICROSOFT = {"domain": "com.microsoft"}


def packed(codes, bits):
    """Along the last axis, with a byte's first code in its lowest bits."""
    each = 8 // bits
    padded = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    return (padded.reshape(*codes.shape[:-1], -1, each) << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


def scales_of(*shape):
    return (0.01 + np.abs(normal(*shape)) / 50).astype(np.float32)


def block_weights(depth, columns, bits=4, block=32, zeros=None, groups=None):
    """MatMulNBits' inputs B, scales and zero_points, its attributes, and the matrix that they stand for."""
    blocks = -(-depth // block)
    codes, scales = integers(0, 2**bits, columns, blocks, block), scales_of(columns, blocks) * 2 ** (4 - bits)
    points, given = np.full(scales.shape, 2 ** (bits - 1)), None
    if zeros == "packed":
        points = integers(0, 2**bits, columns, blocks)
        given = packed(points, bits)
    elif zeros == "float":
        points = given = (points + normal(columns, blocks, seed=1)).astype(np.float32)
    groups = np.arange(depth) // block if groups is None else groups
    matrix = (codes.reshape(columns, -1)[:, :depth] - points[:, groups]) * scales[:, groups]
    options = {"K": depth, "N": columns, "bits": bits, "block_size": block, **MICROSOFT}
    return [packed(codes, bits), scales, given], options, matrix.T.astype(np.float32)


def executable_size(model, folder):
    """Relative to the model's."""
    load(model).save(folder / "model.pliant")
    return (folder / "model.pliant").stat().st_size / model.ByteSize()


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("depth", "block"), [(128, 32), (75, 16), (20, 128)])
def test_matmul_by_blocks(depth, block, bits, zeros):
    weights, options, matrix = block_weights(depth, 21, bits, block, zeros)
    bias = normal(21)
    model, _ = single_node("MatMulNBits", [normal(1, 1, depth), *weights, None, bias], constant=range(1, 6), **options)
    compiled = load(model)
    for x in (normal(1, 1, depth), normal(3, 7, depth), normal(2, 0, depth)):
        assert_same(compiled.run([x]), [x @ matrix + bias])


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
def test_matmul_by_blocks_that_arrive_at_run_time(zeros):
    weights, options, _ = block_weights(80, 5, zeros=zeros)
    check_node("MatMulNBits", normal(3, 80), *weights, **options)


def test_scales_and_zero_points_may_be_vectors():
    (codes, scales, zeros), options, _ = block_weights(96, 5, zeros="packed")
    check_node("MatMulNBits", normal(96), codes, scales.ravel(), zeros.ravel(), constant=(1, 2, 3), **options)


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize("constant", [(), (1, 2, 3, 4)])
@pytest.mark.parametrize("groups", [np.random.default_rng(0).permutation(80) // 32, integers(0, 3, 80)])
def test_each_position_may_name_its_block(groups, constant, zeros):
    weights, options, matrix = block_weights(80, 6, zeros=zeros, groups=groups)
    x = normal(3, 80)
    assert_same(
        run_node("MatMulNBits", x, *weights, groups.astype(np.int32), constant=constant, **options), [x @ matrix]
    )


def test_matmul_of_halves_by_blocks():
    (codes, scales, zeros), options, _ = block_weights(64, 9, zeros="packed")
    x, scales, bias = (array.astype(np.float16) for array in (normal(2, 64), scales, normal(9)))
    inputs = [x, codes, scales, zeros, None, bias]
    check_node("MatMulNBits", *inputs, constant=range(1, 6), rtol=2e-3, atol=2e-3, **options)


@pytest.mark.parametrize("bits", [4, 8])
def test_accuracy_level_4_costs_no_more_than_rounding_rows_to_bytes(bits):
    weights, options, matrix = block_weights(128, 20, bits)
    x = normal(5, 128)
    (y,) = run_node("MatMulNBits", x, *weights, constant=(1, 2), accuracy_level=4, **options)
    half_steps = np.abs(x).max(1, keepdims=True) / 254
    assert (np.abs(y - x @ matrix) <= half_steps * np.abs(matrix).sum(0)).all()


def test_empty_weights_stand_for_zeros():
    (codes, scales, _), options, _ = block_weights(64, 3)
    check_node(
        "MatMulNBits", normal(2, 64), codes[:0], scales[:0], None, None, normal(3), constant=(1, 2, 5), **options
    )


def test_matmul_refusals():
    (codes, scales, zeros), options, _ = block_weights(96, 4, zeros="packed")
    x = normal(2, 96)
    check_refusal("bits to be 2, 4 or 8, found 3", "MatMulNBits", x, codes, scales, **{**options, "bits": 3})
    check_refusal("power of 2.*found 24", "MatMulNBits", x, codes, scales, **{**options, "block_size": 24})
    check_refusal("weight_prepacked", "MatMulNBits", x, codes, scales, weight_prepacked=1, **options)
    check_refusal("size K, which is 96, found 95", "MatMulNBits", x[:, 1:], codes, scales, **options)
    check_refusal("axis 0 of B", "MatMulNBits", x, codes[1:], scales, **options)
    check_refusal("axis 0 of the scales", "MatMulNBits", x, codes, scales.T, **options)
    check_refusal("axis 1 of the zero points", "MatMulNBits", x, codes, scales, zeros[:, 1:], **options)
    check_refusal("g_idx", "MatMulNBits", x, codes, scales, zeros, np.full(96, 3, np.int32), **options)
    check_refusal("at most 6 inputs, found 7", "MatMulNBits", x, codes, scales, None, None, None, x, **options)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_from_packed_bytes(bits, has_zeros):
    zeros = packed(integers(0, 2**bits, 9, 3), bits) if has_zeros else None
    inputs = [packed(integers(0, 2**bits, 9, 40), bits), integers(-9, 9, 2, 5), scales_of(9, 3), zeros]
    for constant in [(2, 3), (0, 2, 3)]:
        check_node("GatherBlockQuantized", *inputs, constant=constant, bits=bits, block_size=16, **MICROSOFT)


@pytest.mark.parametrize(("axis", "block_axis"), [(0, 1), (0, 0), (1, -1), (-1, 0)])
@pytest.mark.parametrize(("dtype", "low"), [(ml_dtypes.uint4, 0), (ml_dtypes.int4, -8)])
def test_gather_from_a_table_of_nibbles(dtype, low, axis, block_axis):
    blocks = [19, 35]
    blocks[block_axis] = -(-blocks[block_axis] // 16)
    table, zeros = (integers(low, low + 16, *shape, dtype=dtype) for shape in ([19, 35], blocks))
    options = {"gather_axis": axis, "quantize_axis": block_axis, "block_size": 16, "constant": (0, 2, 3), **MICROSOFT}
    indices = integers(-19, 19, 2, 4, dtype=np.int32)
    check_node("GatherBlockQuantized", table, indices, scales_of(*blocks), zeros, **options)
    halves = scales_of(*blocks).astype(np.float16)
    check_node("GatherBlockQuantized", table, indices, halves, rtol=1e-3, **options)


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn])
@pytest.mark.parametrize("rows", [1, 6])
def test_gather_from_small_floats_with_a_scale_for_each_row_or_for_all(dtype, rows):
    table, scales, indices = (normal(6, 21) * 2).astype(dtype), scales_of(rows, 1), ints(5, 0, -2)
    y = run_node("GatherBlockQuantized", table, indices, scales, block_size=0, constant=(0, 2), **MICROSOFT)
    assert_same(y, [(table.astype(np.float32) * scales)[indices]])


def test_an_index_out_of_range_gathers_zeros():
    inputs = [integers(0, 256, 4, 8, dtype=np.uint8), ints(4, -5, 3, 2**62, -(2**63)), scales_of(4, 1)]
    check_node("GatherBlockQuantized", *inputs, block_size=16, constant=(0, 2), **MICROSOFT)


def test_gather_refusals():
    table, indices, options = integers(0, 256, 4, 32, dtype=np.uint8), ints(1), {"block_size": 16, **MICROSOFT}
    check_refusal("axis 1 of the scales", "GatherBlockQuantized", table, indices, scales_of(4, 2), **options)
    check_refusal("of the zero points", "GatherBlockQuantized", table, indices, scales_of(4, 4), table, **options)
    check_refusal("data of type", "GatherBlockQuantized", normal(4, 64), indices, scales_of(4, 4), **options)


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.uint4])
def test_a_table_keeps_its_size_in_the_executable(dtype, tmp_path):
    codes = integers(0, 16, 4096, 256)
    table = packed(codes, 4) if dtype == np.uint8 else codes.astype(dtype)
    inputs = [table, integers(0, 4096, 2, 3), scales_of(4096, 2)]
    model, _ = single_node("GatherBlockQuantized", inputs, constant=(0, 2), **MICROSOFT)
    assert executable_size(model, tmp_path) < 1.1


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
def test_weights_with_shuffled_groups_keep_their_size_in_the_executable(zeros, tmp_path):
    groups = (np.random.default_rng(0).permutation(512) // 32).astype(np.int32)
    weights, options, _ = block_weights(512, 1024, zeros=zeros, groups=groups)
    model, _ = single_node("MatMulNBits", [normal(1, 512), *weights, groups], constant=range(1, 5), **options)
    assert executable_size(model, tmp_path) < 1.1
