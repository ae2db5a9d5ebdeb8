"""Tiny ONNX models in folders, with the inputs and outputs of the real ones."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.fakes.embeddings import SYNONYMS

_SPECIAL = ["[UNK]", "[CLS]", "[SEP]"]
_WORDS = [*_SPECIAL, "a", *(f"filler{number}" for number in range(400)), *SYNONYMS, *SYNONYMS.values()]
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def embedder(folder):
    """Each word has a random vector, and synonyms share theirs."""
    table = np.random.default_rng(0).normal(size=(len(_WORDS), 48)).astype(np.float32)
    for word, same in SYNONYMS.items():
        table[_WORDS.index(word)] = table[_WORDS.index(same)]
    return _save(folder, [helper.make_node("Gather", ["table", "input_ids"], ["output"])], {"table": table})


def cross_encoder(folder, favourite):
    """It counts one word, in the second text only."""
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["found"]),
        helper.make_node("Mul", ["found", "token_type_ids"], ["in_passage"]),
        helper.make_node("ReduceSum", ["in_passage", "axes"], ["count"]),
        helper.make_node("Cast", ["count"], ["output"], to=TensorProto.FLOAT),
    ]
    return _save(folder, nodes, {"table": np.array([int(word == favourite) for word in _WORDS]), "axes": np.array([1])})


def _save(folder, nodes, constants):
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"]) for name in _INPUTS],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    folder.mkdir(parents=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), folder / "model.onnx"
    )
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": model | {"max_input_chars_per_word": 100, "vocab": {word: id for id, word in enumerate(_WORDS)}},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
