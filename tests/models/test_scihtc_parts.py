"""The pieces of `scihtc`, against values worked out from the paper."""

from math import log

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.data.taxonomy import Taxonomy, Topic
from hmltc.models.catalogue import make_recipe
from hmltc.models.scihtc.architecture import LossWeights
from hmltc.models.scihtc.data import starting_parents
from hmltc.models.scihtc.datasets import TensorBatch, step_sizes
from hmltc.models.scihtc.learn import best_thresholds, count_decisions, summed_loss
from hmltc.models.scihtc.networks import BiLstm, Top, weights_of
from hmltc.models.scihtc.scorer import apply_tops
from hmltc.models.scihtc.tokens import InputLayout, PaperTokenizer, StemVocabulary, WordPieceVocabulary
from hmltc.models.scihtc.torch_runtime import by_length
from hmltc.models.scihtc.vectors import file_vectors
from hmltc.models.scihtc.words import WordSplitter, tagged_phrases

PAPER = Papers.from_dicts(
    [{"title": "The Neural Networks", "abstract": "Networks are running.", "keywords": ["neural networks"]}]
)


def test_words_are_stemmed_then_cut_and_only_whole_phrases_are_tagged():
    [paper] = WordSplitter(True, 100, 15).papers(PAPER)
    assert (paper.text.words, paper.tags) == (
        ["neural", "network", "network", "run"],
        [True, True, False, False],
    )
    [paper] = WordSplitter(True, 1, 1).papers(PAPER)
    assert (paper.text.words, paper.tags, paper.keywords) == (["neural"], [True], ["neural"])
    assert PaperTokenizer(WordSplitter(True, 9, 9), StemVocabulary(["network"])).sequences(PAPER)[
        "text"
    ].to_pylist() == [[1, 2, 2, 1]]


def test_tags_line_up_with_word_pieces():
    pieces = {piece: i for i, piece in enumerate(["?", "neural", "net", "##works", ".", "running"])}
    tokenizer = Tokenizer(models.WordPiece(pieces, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    table = PaperTokenizer(WordSplitter(False, 100, 15), WordPieceVocabulary(tokenizer.to_str())).sequences(
        PAPER
    )
    assert InputLayout(True, False, 99, [8], [9]).arrange(table) == [
        ([8, 1, 2, 3, 4, 2, 3, 5, 4, 9], [-1, 1, 1, 1, 0, 0, 0, 0, 0, -1])
    ]
    assert InputLayout(True, True, 8, [8], [9]).arrange(table)[0][0] == [8, 1, 2, 3, 1, 2, 3, 9]


def test_found_keywords_are_whole_phrases():
    text = WordSplitter(True, 100, 15).split("Theory of mind, and black holes in black holes")
    assert tagged_phrases(text, [True] * len(text.words)) == ["theory of mind", "black holes"]


def test_the_loss_is_equation_2_without_padding():
    found = {"topics": torch.tensor([[0.0, log(3)]]), "keywords": torch.tensor([[log(4), 0.0, 50.0]])}
    batch = TensorBatch((), torch.tensor([[1.0, 0.0]]), torch.tensor([[1, 0, -1]]))
    expected = 0.3 * (5 * log(2) + log(4)) / 2 + 0.7 * (log(5 / 4) + log(2)) / 2
    assert summed_loss(found, batch, LossWeights(5, 0.3, 0.7)).item() == pytest.approx(expected)


def test_each_topic_gets_its_best_threshold():
    scores = torch.tensor([[0.22, 0.9], [0.17, 0.9], [0.4, 0.9]])
    f1, cuts = best_thresholds(count_decisions(scores, torch.tensor([[1.0, 0], [0, 0], [1, 0]])).numpy())
    assert (f1.tolist(), cuts.tolist()) == ([1, 0], [0.2, 0.5])


def test_the_two_lstms_are_a_bidirectional_one():
    encoder = BiLstm(9, 4, 16)
    both = torch.nn.LSTM(4, 72, batch_first=True, bidirectional=True)
    backwards = {f"{name}_reverse": value for name, value in encoder.backwards.state_dict().items()}
    both.load_state_dict(encoder.forwards.state_dict() | backwards)
    ids = torch.tensor([[3, 5, 2, 0, 0]])
    torch.testing.assert_close(encoder(ids, ids > 0)[1][:, :3], both(encoder.embedding(ids[:, :3]))[0])


def test_stacked_tops_give_what_each_does():
    tops = [Top(5, 3), Top(5, 3)]
    features = torch.randn(4, 5)
    logits = torch.randn(4, 2)
    for parameter in (parameter for top in tops for parameter in top.parameters()):
        torch.nn.init.normal_(parameter)
    stacked = {name: np.stack([weights_of(top)[name] for top in tops]) for name in weights_of(tops[0])}
    expected = torch.hstack([top(features, logits[:, i])["topics"] for i, top in enumerate(tops)]).detach()
    np.testing.assert_allclose(apply_tops(stacked, features.numpy(), logits.numpy()), expected, atol=1e-5)


def test_a_topic_starts_from_its_smallest_fitted_parent():
    taxonomy = Taxonomy([*(Topic(id_, id_) for id_ in "abcd"), Topic("e", "e", tuple("abcd"))])
    parents = starting_parents(taxonomy, [0, 1, 2, 4], np.array([9, 5, 5, 3, 2]))
    assert parents == {0: None, 1: None, 2: None, 4: 1}


def test_uneven_workers_take_equally_many_steps():
    assert step_sizes([7, 2, 0], 3).tolist() == [[2, 2, 3], [0, 1, 1], [0, 0, 0]]


def test_batches_hold_papers_of_like_length():
    assert list(by_length([2, 30, 5, 3, 4], 10)) == [[1], [2, 4], [3, 0]]


@pytest.mark.parametrize("header", ["", "3 2\n"])
def test_word_vectors_go_to_stems(header, tmp_path):
    (tmp_path / "v").write_text(f"{header}Networks 1 2 \nnetwork 3 4\nrun . . 5 6\n")
    vectors = file_vectors(Location.of(tmp_path / "v"), StemVocabulary(["network", "run"]), 0)
    assert (vectors.shape, vectors[2].tolist()) == ((4, 2), [1, 2])


@pytest.mark.parametrize(
    "content", [b"", b"a 1 2\nrun 1\n", b"run nan 1\n", b"2 2\nrun \x80\x01", b"other 1 2\n"]
)
def test_bad_word_vectors_are_named(content, tmp_path):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(InputError, match="vectors"):
        file_vectors(Location.of(tmp_path / "vectors"), StemVocabulary(["run"]), 0)


@pytest.mark.parametrize(
    ("encoder", "strategy", "expected"),
    [
        ("bilstm", "flat", (50, 10, 1e-3, 1)),
        ("xmlcnn", "hierarchical", (10, 3, 1e-3, 10)),
        ("transformer", "flat", (5, 5, 2e-5, 1)),
        ("transformer", "n-binary", (3, 3, 2e-5, 1)),
    ],
)
def test_defaults_are_appendix_d(encoder, strategy, expected):
    found = make_recipe("scihtc", {"encoder": encoder, "strategy": strategy}).schedule()
    assert (found.epochs, found.patience, found.learning_rate, len(found.losses)) == expected
