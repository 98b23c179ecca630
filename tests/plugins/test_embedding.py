"""The encoder `embedding`, on tiny networks in folders and on a hub that runs on this machine."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import quick

import csframe
from csframe import InputError
from csframe_embedding import loading
from csframe_embedding.encoder import Embedding

pytest.importorskip("fastembed", reason="the extra 'embedding' is not installed")

import huggingface_hub
import onnx
import tokenizers
from onnx import helper, numpy_helper

WORDS = ["[PAD]", "[UNK]", "query", ":", "a", "red", "green", "blue"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 6)).astype(np.float32)
TEXTS = ["red green blue", "blue", "green red"]
POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
TRANSFORMER = "sentence_bert_config.json"
COMMIT, NAME = "c0ffee00" * 5, "tests/tiny"


@pytest.fixture(autouse=True)
def _new_process(monkeypatch):
    monkeypatch.setattr(loading, "_LOADED", {})
    monkeypatch.delenv(loading.SEARCH_PATH, raising=False)


def write(folder, settings):
    for name, content in settings.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))


def tiny(folder, settings=None, external=None, pooled=False):
    """A model whose vector for a token is its row of TABLE. `pooled` adds their maximum."""
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]")
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    basics = {
        "tokenizer.json": json.loads(tokenizer.to_str()),
        "tokenizer_config.json": {"model_max_length": 16, "pad_token": "[PAD]"},
    }
    write(folder, basics | (settings or {}))
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])]
    shapes = {"last_hidden_state": ["n", "tokens", 6]}
    if pooled:
        ends = ["last_hidden_state"], ["sentence_embedding"]
        nodes.append(helper.make_node("ReduceMax", *ends, axes=[1], keepdims=0))
        shapes["sentence_embedding"] = ["n", 6]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["n", "tokens"])],
        [helper.make_tensor_value_info(k, onnx.TensorProto.FLOAT, v) for k, v in shapes.items()],
        [numpy_helper.from_array(TABLE, "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    (folder / "onnx").mkdir()
    outside = {"save_as_external_data": True, "location": external, "size_threshold": 0}
    onnx.save(model, str(folder / "onnx/model.onnx"), **(outside if external else {}))
    return folder


def vectors(texts, pool=lambda rows: rows.mean(axis=0)):
    pooled = np.array([pool(TABLE[[WORDS.index(word) for word in own.split()]]) for own in texts])
    return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


def fitted(model):
    return Embedding(model, ngrams=False).fit([], 0)


def restored(state):
    loading._LOADED.clear()
    return Embedding(NAME, ngrams=False).restore(state)


def modules(*paths):
    return [{"path": at, "type": f"sentence_transformers.models.{at[2:]}"} for at in paths]


FIRST, LAST = vectors(TEXTS, lambda rows: rows[0]), vectors(TEXTS, lambda rows: rows[-1])
PREFIXED = vectors([f"query : {text}" for text in TEXTS])


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({}, vectors(TEXTS)),
        ({POOLING: {"pooling_mode": "cls", "include_prompt": True}}, FIRST),
        ({POOLING: {"pooling_mode": ["lasttoken"]}}, LAST),
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}, FIRST),
        ({POOLING: {"pooling_mode_mean_sqrt_len_tokens": True}}, vectors(TEXTS)),
        (
            {
                "modules.json": modules("2_Pooling", "3_Normalize"),
                "2_Pooling/config.json": {"pooling_mode_lasttoken": True},
            },
            LAST,
        ),
        ({PROMPTS: {"truncate_dim": 2}}, vectors(TEXTS, lambda rows: rows.mean(axis=0)[:2])),
        ({PROMPTS: {"prompts": {"q": "query :"}, "default_prompt_name": None}}, vectors(TEXTS)),
        ({PROMPTS: {"prompts": {"q": "query: "}, "default_prompt_name": "q"}}, PREFIXED),
        ({PROMPTS: {"prompts": {"query": "a ", "Classification": "query: "}}}, PREFIXED),
        ({PROMPTS: {"prompts": {"query": "query: ", "passage": "passage: "}}}, PREFIXED),
        ({"config.json": {"_name_or_path": "intfloat/multilingual-e5-base"}}, PREFIXED),
    ],
)
def test_a_setting_is_honoured(settings, wanted, tmp_path):
    found = restored(fitted(tiny(tmp_path, settings)).state()).transform([*TEXTS, ""])
    assert_allclose(found[:-1], wanted, atol=1e-6)
    assert not found[-1].any()


@pytest.mark.parametrize("prompt", ["", "query : "])
def test_a_long_text_is_read_whole_in_windows_unless_it_was_saved_without(prompt, tmp_path):
    settings = {
        TRANSFORMER: {"max_seq_length": 3 + len(prompt.split())},
        PROMPTS: {"prompts": {"q": prompt}, "default_prompt_name": "q"},
    }
    model = fitted(tiny(tmp_path, settings))
    texts = ["red red a green blue blue", "", "blue"]
    first, second, short = vectors(
        [prompt + own for own in ("red red a", "green blue blue", "blue")]
    )
    whole = (first + second) / np.linalg.norm(first + second)
    assert_allclose(restored(model.state()).transform(texts), [whole, 0 * short, short], atol=1e-6)
    earlier = {name: own for name, own in model.state().items() if name != "whole"}
    assert_allclose(restored(earlier).transform(texts)[0], first, atol=1e-6)


def test_lower_case_e5s_name_and_a_network_that_pools_are_honoured(tmp_path):
    lower = fitted(tiny(tmp_path / "lower", {TRANSFORMER: {"do_lower_case": True}}))
    assert_allclose(lower.transform(["RED"]), vectors(["red"]), atol=1e-6)
    assert_allclose(fitted(tiny(tmp_path / "e5-small-v2")).transform(TEXTS), PREFIXED, atol=1e-6)
    whole = fitted(tiny(tmp_path / "whole", {POOLING: {"pooling_mode": "max"}}, pooled=True))
    wanted = vectors(TEXTS[:1], lambda rows: rows.max(axis=0))
    assert_allclose(whole.transform(TEXTS[:1]), wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({POOLING: {"pooling_mode": "max"}}, "max pooling"),
        ({POOLING: {"pooling_mode_max_tokens": True}}, "max pooling"),
        ({POOLING: {"pooling_mode_weightedmean_tokens": True}}, "weightedmean"),
        ({POOLING: {"pooling_mode": ["cls", "mean"]}}, "cls and mean pooling"),
        ({POOLING: {}, "modules.json": modules("1_Pooling", "2_Dense")}, r"Dense layer \(2_Dense"),
        ({"2_Dense/config.json": {}}, "Dense layer"),
        ({"modules.json": modules("1_Pooling")}, "lacks 1_Pooling/config.json"),
        ({"modules.json": {"not": "a list"}}, "modules.json must hold a list"),
        ({PROMPTS: {"model_type": "SparseEncoder"}}, "SparseEncoder"),
        (
            {POOLING: {"include_prompt": False}, PROMPTS: {"prompts": {"classification": "a "}}},
            "include_prompt",
        ),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        fitted(tiny(tmp_path, settings))


@pytest.mark.parametrize(
    "name", ["onnx/weights.bin", POOLING, PROMPTS, "tokenizer_config.json", "config.json"]
)
def test_a_file_that_is_replaced_or_added_after_fitting_is_refused(name, tmp_path):
    model = fitted(tiny(tmp_path, {POOLING: {"pooling_mode": "cls"}}, external="weights.bin"))
    (tmp_path / name).write_bytes(TABLE[::-1].tobytes() if "weights" in name else b"{}")
    for own in (lambda: model, lambda: restored(model.state())):
        with pytest.raises(InputError, match=f"not the one that was fitted with.* in {name}"):
            own().transform(TEXTS)


def format_2_state(folder, model, revision=None):
    content = b"".join((folder / own).read_bytes() for own in ("onnx/model.onnx", "tokenizer.json"))
    return {"model": model, "revision": revision, "digest": hashlib.sha256(content).hexdigest()}


@pytest.mark.parametrize(
    ("pooling", "wanted"),
    [({"pooling_mode": "cls"}, vectors(TEXTS)), ({"pooling_mode_cls_token": True}, FIRST)],
)
def test_a_model_of_format_2_keeps_its_digest_and_its_pooling(pooling, wanted, tmp_path):
    ignored = {"2_Dense/config.json": {}, TRANSFORMER: {"max_seq_length": 2}}
    folder = tiny(tmp_path / "e5-small", {POOLING: pooling} | ignored)
    state = restored(format_2_state(folder, str(folder))).state()
    assert_allclose(restored(state).transform(TEXTS), wanted, atol=1e-6)
    (folder / "tokenizer.json").write_text("{}")
    with pytest.raises(InputError, match="not the one that was fitted with"):
        restored(state).transform(TEXTS)


def test_a_moved_folder_is_named_in_the_environment(cli, tmp_path, monkeypatch):
    X, y = pl.DataFrame({"body": TEXTS * 9}), ["x", "y", "z"] * 9
    settings = {"model": tiny(tmp_path / "old"), "ngrams": False}
    model = quick(
        "csovo", "logistic", columns={"body": "text"}, encoder="embedding", encoder_params=settings
    )
    csframe.save(model.fit(X, y), "model")
    X.write_csv("texts.csv")
    (tmp_path / "old").rename(tmp_path / "new")
    loading._LOADED.clear()
    with pytest.raises(InputError, match=r"no folder .*old.*CSFRAME_EMBEDDING_PATH"):
        csframe.load("model").predict(X)
    monkeypatch.setenv("CSFRAME_EMBEDDING_PATH", str(tiny(tmp_path / "other", {POOLING: {}})))
    assert "CSFRAME_EMBEDDING_PATH" in cli("predict model texts.csv -o out.csv", status=2).err

    monkeypatch.setenv("CSFRAME_EMBEDDING_PATH", "new")
    cli("predict model texts.csv -o out.csv")
    assert pl.read_csv("out.csv")["prediction"].to_list() == y
    loading._LOADED.clear()
    assert_array_equal(csframe.load("model").predict(X), y)


class Hub(BaseHTTPRequestHandler):
    """The requests of the hub's client, answered from the server's folder."""

    def do_GET(self):
        path, folder = unquote(urlsplit(self.path).path), self.server.folder
        self.server.requests.append(path)
        held = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": name, "size": p.stat().st_size, "oid": COMMIT}
                for name, p in held.items()
            ]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in held]
            body = json.dumps({"id": NAME, "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = held[path.split("/", 5)[5]].read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub with one model, which has external weights and pools by the first token."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder = tiny(tmp_path / "hub", {POOLING: {"pooling_mode": "cls"}}, "model.onnx.data")
    server.snapshot = tmp_path / "cache/models--tests--tiny/snapshots" / COMMIT
    server.requests, address = [], f"http://127.0.0.1:{server.server_port}"
    constants = huggingface_hub.constants
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    "cached",
    [
        [],
        ["onnx/model.onnx", "tokenizer.json"],
        ["onnx/model.onnx", "onnx/model.onnx.data", "tokenizer.json", "tokenizer_config.json"],
    ],
)
def test_a_partial_cache_is_completed_once(cached, hub):
    for name in cached:
        huggingface_hub.hf_hub_download(NAME, name)
    model = fitted(NAME)
    assert model.revision == COMMIT
    assert_allclose(model.transform(TEXTS), FIRST, atol=1e-6)

    hub.requests.clear()
    assert_allclose(restored(model.state()).transform(TEXTS), FIRST, atol=1e-6)
    assert hub.requests == []
    (hub.snapshot / POOLING).unlink()
    assert_allclose(restored(model.state()).transform(TEXTS), FIRST, atol=1e-6)


def test_offline_a_whole_cache_serves_and_a_partial_one_is_refused(hub, monkeypatch):
    state = fitted(NAME).state()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    loading._LOADED.clear()
    assert fitted(NAME).state() == state
    old = restored(format_2_state(hub.folder, NAME, COMMIT))
    assert_allclose(old.transform(TEXTS), vectors(TEXTS), atol=1e-6)

    (hub.snapshot / "onnx/model.onnx.data").unlink()
    with pytest.raises(InputError, match=r"model\.onnx\.data"):
        fitted(NAME)
    with pytest.raises(InputError, match="CSFRAME_EMBEDDING_PATH"):
        restored(state).transform(TEXTS)
    monkeypatch.setenv("CSFRAME_EMBEDDING_PATH", str(hub.folder))
    assert_allclose(restored(state).transform(TEXTS), FIRST, atol=1e-6)


def test_external_weights_load_from_a_cache_whose_blobs_lie_apart(hub, tmp_path):
    state = fitted(NAME).state()
    link = hub.snapshot / "onnx/model.onnx.data"
    (tmp_path / "cache/blobs").mkdir(exist_ok=True)
    blob = shutil.move(link.resolve(), tmp_path / "cache/blobs/shared")
    link.unlink()
    link.symlink_to(blob)
    assert_allclose(restored(state).transform(TEXTS), FIRST, atol=1e-6)
