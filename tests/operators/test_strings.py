import re

import numpy as np
import onnx
import pytest
from harness import assert_same, check, check_cases, check_refusal, floats, ints, parse, reference, run_node, strings
from onnx import TensorProto, helper

import pliant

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


TEXTS = strings(
    *" \t\n\0\a-_]^\\{07aAbkKsSé\u212a\u017fÉ\u03c3ςΣ\u0131İiI😀",
    *["", "ab", "AB", "aB", "a b", "a\nb", "a\n", "aa", "aaa", "aaaa", "abab", "a{,2}", "a{01}", "a.b", "a+", "07"],
)
PATTERNS = {
    "repeats": r"a* a+ a? a{2} a{2,} a{2,3} a{0} a{0,} a*?b?? (?:ab){1,2} (a*)* (|a)+ (a?){2,}b? a{,2} a{01} { ^*a",
    "choices": r"a|b|ab |a (a|ab)(|b) (?P<first>a)(?<second>b) () (?:)",
    "places": r"^a$ \Aab\z a$\n a\n^b (?m)a$\n^b a\b.*  a\B. \b \B",
    "sets": r". (?s). []a] [^]a] [a-] [-a] [\]-a] [\d-a] [^\W\d] [[:alpha:][:digit:]]+ [[:^word:]] [[:punct:]] [[a] \D",
    "escapes": r"\x61 \x{1F600} \141 \0 \a \_ \Qa.b\E \Qa+ \Qa\E+ [\x00-\x{e9}]",
    "case": r"(?i)ab (?i:a)b a(?i)b (?i)a(?-i)B (?i)k (?i)[^k] (?i)[r-t] (?i)\W",
    "case beyond ASCII": r"(?i)é (?i)\x{3c3} (?i)i (?i)\x{131} (?iU)[[:upper:]]+",
}


@pytest.mark.parametrize("kind", PATTERNS)
def test_patterns_have_the_meaning_of_re2(kind):
    nodes = [
        helper.make_node("RegexFullMatch", ["x"], [f"y{i}"], pattern=pattern)
        for i, pattern in enumerate(PATTERNS[kind].split())
    ]
    model = parse(f"(string[n] x) => ({', '.join(node.output[0] for node in nodes)}) {{}}")
    model.graph.node.extend(nodes)
    check(model, {"x": TEXTS})


@pytest.mark.parametrize("pattern", [r"(?=a).*", r"(?!ab$).+", r"(?:(?=.(?!b)).)*", r"a(?=b)"])
def test_a_pattern_may_look_ahead_as_in_python(pattern):
    expected = np.array([re.fullmatch(pattern, text) is not None for text in TEXTS])
    assert_same(run_node("RegexFullMatch", TEXTS, pattern=pattern), [expected])


@pytest.mark.parametrize("pattern", ["(a|a)*b", "(a*)*b", "((?=a*b).)*", "((a?){200}){200}b"])
def test_matching_neither_backtracks_nor_recurses(pattern):
    text = "a" * (20 if "{" in pattern else 200_000)
    assert_same(run_node("RegexFullMatch", strings(text, text + "b"), pattern=pattern), [np.array([False, True])])


@pytest.mark.parametrize(
    "pattern",
    [
        "(",
        ")",
        "[a",
        "[b-a]",
        "[[:none:]]",
        "*",
        "a{2,1}",
        "(a)\\1",
        "\\pL",
        "\\x6",
        "\\x{110000}",
        "(?x)a",
        "(?<=a)b",
        "(?P<a",
        "a\\",
    ],
)
def test_a_pattern_that_is_not_valid_or_not_supported_is_refused(pattern):
    check_refusal("pattern.*not supported", "RegexFullMatch", strings("x"), pattern=pattern)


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


def test_a_table_of_strings_survives_the_text_ir(tmp_path, cli):
    graph = """(string[n] x) => (y, z) <string[1] tail = {"s"}> {
        y = ai.onnx.ml.LabelEncoder<keys_strings = ["dog", "cat"], values_int64s = [4, 5], default_int64 = 9>(x)
        z = StringConcat(x, tail)
    }"""
    onnx.save(parse(graph), tmp_path / "model.onnx")
    (tmp_path / "model.pir").write_text(cli("inspect", "model.onnx", "--ir"))
    assert pliant.load(tmp_path / "model.pir").run([strings("cat", "s", "dog")])[0].tolist() == [5, 9, 4]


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


@pytest.mark.parametrize(
    ("rule", "shortest", "mark"),
    [
        ({"tokenexp": "[a-zA-Z0-9_]+"}, 1, 0),
        ({"tokenexp": r"a|ab|abc+|\bé*t"}, 2, 1),
        ({"tokenexp": "."}, 1, 1),
        ({"separators": [" +", r"[.,]", "c|cc"]}, 2, 0),
        ({"separators": ["b*"]}, 1, 1),
        ({"separators": [""]}, 1, 0),
    ],
)
def test_tokenizer(rule, shortest, mark):
    cases = [[strings(["abccc ab, a.été", ""], ["x\ny  ét ☃☃b", "at"])], [strings([""])]]
    check_cases("Tokenizer", cases, domain="com.microsoft", mincharnum=shortest, mark=mark, pad_value="#", **rule)
