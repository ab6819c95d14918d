"""A packed encoder gives what its authors' own pooling would, wherever it runs."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModel, AutoTokenizer

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.papers import Papers
from hmltc.models.sentences import encoder as encoder_module
from hmltc.models.sentences import packing
from hmltc.models.sentences.encoder import GRAPH, SentenceEncoder, paper_texts
from hmltc.models.sentences.settings import EncoderSettings
from hmltc.models.sentences.usage import Usage
from hmltc.models.sentences.vectors import SentenceVectors

TEXTS = ["black holes merge", "a", "colouring planar graphs", "", "tides " * 5000]
POOLING = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "weightedmean": lambda states: np.average(states, axis=0, weights=np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}


def packed(bert, work, **settings):
    settings = EncoderSettings(**{"precision": "float32"} | settings)
    return SentenceVectors.prepare(str(bert), settings, Location.of(work), "leave it out").encoder


def describe(bert, *modules):
    """Write the files of Sentence Transformers. A module is its kind and its configuration."""
    listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for number, (kind, config) in enumerate(modules, 1):
        (bert / f"{number}_{kind}").mkdir()
        (bert / f"{number}_{kind}/config.json").write_text(json.dumps(config))
        listed.append({"path": f"{number}_{kind}", "type": f"sentence_transformers.models.{kind}"})
    (bert / "modules.json").write_text(json.dumps(listed))


def by_hand(bert, texts, pool):
    tokenizer = AutoTokenizer.from_pretrained(bert)
    model = AutoModel.from_pretrained(bert)
    vectors = []
    for text in texts:
        ids = tokenizer(text, truncation=True, max_length=40, return_tensors="pt")["input_ids"]
        vector = pool(model(ids).last_hidden_state[0].detach().numpy())
        vectors.append(vector / np.linalg.norm(vector))
    return np.array(vectors)


def cosines(left, right):
    return (left.astype(float) * right).sum(axis=1)


@pytest.mark.parametrize("mode", POOLING)
def test_it_pools_as_the_model_says(mode, bert, tmp_path):
    describe(bert, ("Pooling", {"pooling_mode": mode}), ("Normalize", {}))
    np.testing.assert_allclose(
        packed(bert, tmp_path).embed(TEXTS), by_hand(bert, TEXTS, POOLING[mode]), atol=3e-3
    )


def test_a_dense_layer_follows_the_pooling(bert, tmp_path):
    dense = {"activation_function": "torch.nn.modules.activation.Tanh"}
    describe(bert, ("Pooling", {"pooling_mode_cls_token": True}), ("Dense", dense))
    weight = np.random.default_rng(0).normal(0, 0.3, (5, 16)).astype(np.float32)
    tensors = {"linear.weight": torch.from_numpy(weight), "linear.bias": torch.ones(5)}
    save_file(tensors, bert / "2_Dense/model.safetensors")
    expected = by_hand(bert, TEXTS, lambda states: np.tanh(weight @ states[0] + 1))
    np.testing.assert_allclose(packed(bert, tmp_path).embed(TEXTS), expected, atol=3e-3)


def test_the_prompt_is_put_in_front_and_may_be_left_out_of_the_pooling(bert, tmp_path):
    describe(bert, ("Pooling", {"pooling_mode_mean_tokens": True, "include_prompt": False}))
    prompts = {"prompts": {"query": "find ", "document": "doc "}, "default_prompt_name": None}
    (bert / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    expected = by_hand(bert, ["doc moons"], lambda states: states[4:].mean(axis=0))  # [CLS] d ##o ##c
    np.testing.assert_allclose(packed(bert, tmp_path).embed(["moons"]), expected, atol=3e-3)
    without = by_hand(bert, ["moons"], POOLING["mean"])
    np.testing.assert_allclose(packed(bert, tmp_path, prefix="").embed(["moons"]), without, atol=3e-3)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("intfloat/e5-small-v2", "query: "),
        ("/models/multilingual-e5-base", "query: "),
        ("intfloat/multilingual-e5-large-instruct", ""),
        ("sentence-transformers/all-MiniLM-L6-v2", ""),
    ],
)
def test_e5_gets_the_prefix_of_its_model_card(name, prefix, tmp_path):
    assert Usage.read(name, tmp_path).prefix == prefix


def test_a_module_that_cannot_be_run_is_named(bert, tmp_path):
    describe(bert, ("LSTM", {}))
    with pytest.raises(InputError, match=r"a module of the kind LSTM.*or leave it out"):
        packed(bert, tmp_path)


def test_a_shipped_encoder_gives_nearly_the_same_vectors_on_any_machine(bert, tmp_path, monkeypatch):
    exact = by_hand(bert, TEXTS, POOLING["mean"])
    folder = packed(bert, tmp_path, precision="auto").folder
    shutil.rmtree(bert)

    def check(precision):
        encoder = SentenceEncoder.open(folder)
        vectors = encoder.embed(TEXTS)
        assert encoder.precision == precision and cosines(vectors, exact).min() > 0.99
        np.testing.assert_allclose(encoder.embed(TEXTS[2:3]), vectors[2:3], atol=5e-4)
        return encoder.cache_key(precision)

    keys = {check("int8")}
    monkeypatch.setattr(encoder_module, "find_spec", lambda name: None)  # no ONNX Runtime
    for has_bfloat16, precision in ((True, "bfloat16"), (False, "float32")):
        monkeypatch.setattr(encoder_module, "has_bfloat16", lambda answer=has_bfloat16: answer)
        keys.add(check(precision))
    assert len(keys) == 3


def test_8_bits_are_not_chosen_for_a_model_that_they_would_spoil(bert, tmp_path, caplog):
    model = AutoModel.from_pretrained(bert)
    with torch.no_grad():  # One huge activation leaves the others no bits.
        model.embeddings.LayerNorm.bias[0] = 3000
        for name in ("query", "key", "value"):
            getattr(model.encoder.layer[0].attention.self, name).weight[:, 0] = 0
        model.encoder.layer[0].attention.output.dense.bias[0] = -3000
    model.save_pretrained(bert)
    with caplog.at_level("INFO"):
        encoder = packed(bert, tmp_path, precision="auto")
    assert encoder.precision != "int8" and not (encoder.folder / GRAPH).exists()
    assert "would change too much" in caplog.text


def test_agreement_ignores_what_all_vectors_share():
    exact = np.array([[100.0, 1, 0], [100, -1, 0]])
    assert packing.agreement(exact, np.array([[100.0, 0, 1], [100, 0, -1]])) == 0
    assert packing.agreement(exact, exact) == 1


def test_keywords_stand_before_the_abstract():
    papers = Papers.from_dicts(
        [{"title": "Io", "abstract": "Tides.", "keywords": ["moons", "heat"]}, {"title": "Io"}]
    )
    assert paper_texts(papers) == ["Io. moons; heat. Tides.", "Io"]
