import numpy as np
import pytest
from harness import assert_same, check_cases, check_refusal, floats, ints, reference, run_node, strings
from onnx import TensorProto

WORDS = [[strings("the Cat", "", " é,b  c ", "THE")], [strings("the")]]


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("StringSplit", {"outputs": 2}),
        ("StringSplit", {"outputs": 2, "delimiter": ",", "maxsplit": 1}),
        ("RegexFullMatch", {"pattern": r"(?:the|\s.,)[\w ]*"}),
        ("Unique", {"outputs": 4}),
    ],
)
def test_text(op_type, attributes):
    check_cases(op_type, [[strings("the Cat", " é,b  c", "THE")], WORDS[1]], **attributes)


@pytest.mark.parametrize("pattern", [r"\s", r"\S", r"[^\s]", r"[a\S]", r"[\s-_]", r"[\s-]"])
def test_spaces_in_a_pattern_are_those_of_re2(pattern):
    check_cases("RegexFullMatch", [[strings(*" \t\n\v\f\r-_A")]], pattern=pattern)


def test_normalizer_leaves_at_least_one_string():
    options = {"stopwords": ["the"], "case_change_action": "UPPER"}
    assert_same(run_node("StringNormalizer", strings("The", "é"), **options), [strings("É")])
    assert_same(run_node("StringNormalizer", strings("the"), **options), [strings("")])


def test_strings_broadcast_and_move():
    column, row = strings(["a"], ["é"]), strings("", "b", "a")
    check_cases("StringConcat", [[column, row]])
    check_cases("Equal", [[column, row]])
    check_cases("Gather", [[row, ints(-1, 1)]], oracle=reference)


def test_numbers_to_text_and_back():
    numbers = floats(0.1, -3e20, np.inf, np.nan)
    (text,) = run_node("Cast", numbers, to=TensorProto.STRING)
    assert text.tolist() == ["0.1", "-3e+20", "INF", "NaN"]
    assert_same(run_node("Cast", text, to=TensorProto.FLOAT), [numbers], rtol=0)


def test_label_encoder():
    table = {"keys_strings": ["THE", ""], "values_int64s": [4, 5], "default_int64": 9}
    check_cases("LabelEncoder", WORDS, domain="ai.onnx.ml", **table)


def test_first_label_encoder_maps_to_positions_and_back():
    options = {"domain": "ai.onnx.ml", "other_opsets": {"ai.onnx.ml": 1}, "classes_strings": ["", "THE"]}
    check_cases("LabelEncoder", WORDS, default_int64=9, **options)
    check_cases("LabelEncoder", [[ints(1, 2, 0, -1)]], default_string="?", **options)


@pytest.mark.parametrize("mode", ["IDF", "TFIDF"])
def test_weights_of_n_grams_are_in_the_order_of_the_pool(mode):
    pool = {"pool_int64s": [1, 2], "ngram_counts": [0], "ngram_indexes": [2, 0], "weights": [10.0, 100.0]}
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    (y,) = run_node("TfIdfVectorizer", ints(1, 2, 2), mode=mode, **pool, **lengths)
    assert_same(y, floats(100 if mode == "IDF" else 200, 0, 10))


def test_text_saturates_only_if_asked_to():
    for saturate, expected in [(1, 448), (0, np.nan)]:
        (y,) = run_node("Cast", strings("1e3", "2"), to=TensorProto.FLOAT8E4M3FN, saturate=saturate)
        assert_same(y.astype(np.float32), floats(expected, 2))


def test_refusals():
    check_refusal('a number, found "x"', "Cast", strings("x"), to=TensorProto.FLOAT)
    check_refusal("pattern.*not supported", "RegexFullMatch", strings("x"), pattern="(")
