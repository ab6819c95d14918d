import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmltc.data.text.keys import word_keys
from hmltc.data.text.stopwords import STOP_WORDS, is_stop_word
from hmltc.data.text.tokens import content_keys, fold_plurals, tokenise

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
mixed_text = st.text("abZ19 -_.$\n\0éÉñüΣσςДяहिंदी한—“”≠\u0301\u00a0😀", max_size=30)


def lists(tokens):
    return pa.LargeListArray.from_arrays(tokens.offsets, tokens.words.take(tokens.codes)).to_pylist()


def words(*texts, tokeniser=1):
    return lists(tokenise(pa.array(texts, pa.string()), tokeniser))


def plainly_tokenised(text):
    """The definition, one character at a time."""
    found = [""]
    for character in unicodedata.normalize("NFKD", text).casefold():
        category = unicodedata.category(character)[0]
        if category in "LN" or (category == "M" and found[-1]):
            found[-1] += character
        else:
            found.append("")
    return [word for word in found if word]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Triangle-free  GRAPHS, (3D)!", "triangle free graphs 3d"),
        (r"$O(n \log n)$", "o n log n"),
        ("“spin”—orbit\u00a0coupling", "spin orbit coupling"),
        ("ﬁnite hy\u00adphen x²", "finite hyphen x2"),
        ("Hämeenlinnan KAIVAUKSET", "hämeenlinnan kaivaukset"),
        ("Теория ГРАФОВ", "теория графов"),
        ("ΟΔΟΣ οδος Straße", "οδοσ οδοσ strasse"),
        ("हिन्दी भाषा। विज्ञान", "हिन्दी भाषा विज्ञान"),
        ("— … —", ""),
    ],
)
def test_words(text, expected):
    assert words(text) == [unicodedata.normalize("NFKD", expected).split()]


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("神经网络、CNN模型", "神经网络 cnn模型", "神 经 网 络 cnn 模 型"),
        ("データの解析", "データの解析", "デ ー タ の 解 析"),
        ("ﾃﾞｰﾀ", "データ", "デ ー タ"),
        ("신경망을 이용", "신경망을 이용", "신 경 망 을 이 용"),
        ("การเรียนรู้น้ำ", "การเรียนรู้น้ำ", "กา ร เรี ย น รู้ น้ำ"),
        ("ខ្មែរ", "ខ្មែរ", "ខ្មែ រ"),
        ("C, C++ and c#; Objective-C++11", "c c and c objective c 11", "c c++ and c# objective c++ 11"),
        ("Ca++ 2# C+ 用C++写", "ca 2 c 用c 写", "ca 2 c 用 c++ 写"),
        ("TARIM tar\u0131m İZMİR", "tarim tar\u0131m i\u0307zmi\u0307r", "tarim tarim izmir"),
    ],
)
def test_what_the_second_version_changes(text, first, second):
    for tokeniser, expected in [(1, first), (2, second)]:
        expected = unicodedata.normalize("NFKD", expected).split()
        assert words(text, tokeniser=tokeniser) == [expected]
        content = pa.array([word for word in expected if word not in STOP_WORDS])
        assert content_keys(pa.array([text]), tokeniser)[0].tolist() == word_keys(content).tolist()


@seeded
@given(st.lists(st.text("abZ19 -_.$\néÉñüΣДяहिंदी—“”😀", max_size=30), max_size=6))
def test_the_versions_agree_on_other_text(texts):
    assert words(*texts, tokeniser=2) == words(*texts, tokeniser=1)


def test_texts_without_words_keep_their_places():
    assert words(None, "a", "", "?!", "b c", None) == [[], ["a"], [], [], ["b", "c"], []]
    assert words("", None) == [[], []]
    assert words() == []


def test_slices_and_chunks():
    texts = pa.array(["skipped", "one two", None, "três", "skipped"])
    expected = words("one two", None, "três")
    assert lists(tokenise(texts[1:4], 1)) == expected
    assert lists(tokenise(pa.chunked_array([texts[1:2], texts[2:4]]), 1)) == expected


def test_each_word_is_listed_once():
    tokens = tokenise(pa.array(["Spin spin", "“spin” glass"]), 1)
    assert tokens.words.to_pylist() == ["spin", "glass"]
    assert tokens.codes.tolist() == [0, 0, 0, 1]
    assert tokens.offsets.tolist() == [0, 2, 4]


@seeded
@given(st.lists(mixed_text, max_size=6))
def test_any_batch_follows_the_definition(texts):
    assert words(*texts) == [plainly_tokenised(text) for text in texts]


@seeded
@given(mixed_text)
def test_composed_and_decomposed_text_are_the_same(text):
    assert words(unicodedata.normalize("NFC", text)) == words(unicodedata.normalize("NFD", text))


def test_plurals():
    pairs = {
        "graphs": "graph",
        "theories": "theory",
        "classes": "class",
        "complexes": "complex",
        "meshes": "mesh",
        "approaches": "approach",
        "ties": "tie",
        "phases": "phase",
    }
    pairs |= {word: word for word in ("gas", "class", "analysis", "torus", "graph", "графы")}
    assert fold_plurals(pa.array(list(pairs))).to_pylist() == list(pairs.values())
    assert len(fold_plurals(pa.array([], pa.string()))) == 0


def test_stop_words():
    assert is_stop_word(pa.array(["the", "theory", "of", "set"])).to_pylist() == [True, False, True, False]


stems = st.text("aciIsSxhuety1éß", max_size=7) | st.sampled_from(
    ["The", "others", "wills", "x" * 63, "Я" * 200]
)
endings = st.sampled_from(["", "s", "ES", "ies", "sses", "shes", "Ches", "xes", "us"])
phrases = st.lists(st.tuples(stems, endings, st.sampled_from(" -—\0")).map("".join), max_size=25).map("".join)


def assert_keys_follow_the_definition(texts):
    keys, starts = content_keys(pa.array(["skipped é", *texts, "skipped"])[1:-1], 1)
    assert len(starts) == len(texts) + 1
    for number, text in enumerate(texts):
        content = [word for word in plainly_tokenised(text or "") if word not in STOP_WORDS]
        expected = word_keys(fold_plurals(pa.array(content, pa.string())))
        assert keys[starts[number] : starts[number + 1]].tolist() == expected.tolist()


@seeded
@given(st.lists(st.none() | mixed_text | phrases | phrases.map(str.rstrip), max_size=5))
def test_content_keys_are_those_of_the_singular_content_words(texts):
    assert_keys_follow_the_definition(texts)


def test_words_of_every_length_at_every_offset_in_a_block():
    texts = [" " * (size % 67) + ("Abc9z" * 60)[:size] for size in range(1, 300)]
    texts += ["a b " * 30_000, "é" * 50_000, "".join(map(chr, range(128))), " ".join(STOP_WORDS)]
    assert_keys_follow_the_definition(texts)
    assert words(*texts) == [plainly_tokenised(text) for text in texts]
