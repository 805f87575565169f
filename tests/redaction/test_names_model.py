import json
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import save_file

from redaction._errors import ModelUnavailable
from redaction._names import Names, fetch_model
from redaction._names._features import SEPARATOR, Tokens
from redaction._names._large import UNSURE
from redaction._scan import Scan
from redaction._view import View

LARGER = "dslim/distilbert-NER"


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    try:
        folder = fetch_model(LARGER, tmp_path_factory.mktemp("fetched") / "model")
    except ModelUnavailable as error:
        if "did not answer" in str(error) or "could not be downloaded" in str(error):
            pytest.skip("the hub can't be reached")
        raise
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def offline(monkeypatch):
    def refuse(*args, **kwargs):
        raise AssertionError("loading reached outside the process")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(subprocess, "run", refuse)


def people(names, text):
    return [text[start:end] for start, end, *_ in names.find([Scan(text, View(text), "", None)])[0]]


@pytest.fixture
def untrained(tmp_path, monkeypatch):
    """A folder as the hub lays one out, holding a tiny DistilBERT whose weights are noise."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "untrained"
    folder.mkdir()
    words = ["[UNK]", "[CLS]", "[SEP]", "John", "Maria", "Berlin", "flew"]
    layer = "transformer.layer.0."
    shapes = {"embeddings.word_embeddings": (len(words), 8), "embeddings.position_embeddings": (512, 8)}
    shapes |= dict.fromkeys(
        ["embeddings.LayerNorm", f"{layer}sa_layer_norm", f"{layer}output_layer_norm"], (8,)
    )
    shapes |= {f"{layer}attention.{part}_lin": (8, 8) for part in ("q", "k", "v", "out")}
    shapes |= {f"{layer}ffn.lin1": (8, 8), f"{layer}ffn.lin2": (8, 8)}
    shapes = {f"distilbert.{name}": shape for name, shape in shapes.items()} | {"classifier": (2, 8)}
    rng = np.random.default_rng(0)
    tensors = {f"{name}.weight": rng.random(shape, np.float32) for name, shape in shapes.items()}
    tensors |= {f"{name}.bias": np.zeros(shape[0], np.float32) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    (folder / "vocab.txt").write_text("\n".join(words))
    config = {"model_type": "distilbert", "dim": 8, "n_heads": 2, "n_layers": 1}
    (folder / "config.json").write_text(json.dumps(config | {"id2label": {"0": "O", "1": "B-PER"}}))
    return folder


def test_the_default_needs_no_network_and_writes_nothing(offline, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert people(Names(), "Ask Priya Raman.") == ["Priya Raman"]
    assert sum(path.stat().st_size for path in fetch_model().iterdir()) <= 15_000_000
    assert list(tmp_path.iterdir()) == []


def test_fetching_the_default_into_a_folder_gives_a_model_to_point_at(offline, tmp_path):
    folder = fetch_model(folder=tmp_path / "model")
    assert Names(str(folder)).identity == Names().identity
    assert fetch_model(str(folder), folder) == folder


def test_damaged_weights_are_refused(tmp_path):
    weights = fetch_model(folder=tmp_path) / "tagger.npz"
    weights.write_bytes(weights.read_bytes()[:1_000_000])
    with pytest.raises(ModelUnavailable, match="could not be loaded"):
        Names(str(tmp_path))


def test_a_fetched_folder_and_the_cache_load_offline_as_the_same_model(fetched, offline):
    before = {path: path.stat().st_mtime_ns for path in [fetched, *fetched.iterdir()]}
    assert Names(str(fetched)).identity == Names(LARGER).identity != Names().identity
    assert before == {path: path.stat().st_mtime_ns for path in [fetched, *fetched.iterdir()]}


def test_a_larger_model_keeps_the_languages_that_it_cannot_read(fetched):
    names = Names(str(fetched))
    assert people(names, "Ask Priya Raman.") == ["Priya Raman"]
    assert people(names, "Вчера звонила Ольга Смирнова. 请联系王小明。") == ["Ольга Смирнова", "王小明"]


def test_a_larger_model_changes_only_what_the_small_one_is_unsure_of(fetched):
    text = f"{SEPARATOR}Priya Raman said that Vesper and Quill went to Marlow with Sterling.{SEPARATOR}"
    small, large = (
        Names(model)._tagger.tag(text, Tokens(text), None)[:, 0] for model in (None, str(fetched))
    )
    changed = small[small != large]
    assert len(changed) and all(UNSURE[0] < chance < UNSURE[1] for chance in changed)


def test_a_silent_hub_gives_one_line_with_the_choices(tmp_path, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        silent.listen()
        monkeypatch.setattr("redaction._names._store.FIRST_ANSWER_SECONDS", 1)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
            monkeypatch.setenv(name, str(tmp_path))
        with pytest.raises(ModelUnavailable, match="the hub did not answer") as caught:
            Names(LARGER)
    message = str(caught.value)
    assert "\n" not in message
    assert all(part in message for part in ("fetch-model", "redaction.model", "redaction.names: false"))


def test_a_missing_or_empty_folder_is_named_as_the_cause(tmp_path):
    with pytest.raises(ModelUnavailable, match="no such folder"):
        Names(str(tmp_path / "absent"))
    with pytest.raises(ModelUnavailable, match="holds neither"):
        Names(str(tmp_path))


def test_a_model_that_cannot_find_a_name_is_refused(untrained):
    with pytest.raises(ModelUnavailable, match="test sentence"):
        Names(str(untrained))


def test_a_larger_model_without_its_extra_says_what_to_install(untrained, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(ModelUnavailable, match=r"loop-gateway\[large-model\]"):
        Names(str(untrained))


def test_a_model_of_another_family_is_refused(untrained):
    (untrained / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(ModelUnavailable, match="not a BERT"):
        fetch_model(str(untrained))


def test_starting_together_converts_once(untrained, monkeypatch):
    runs = []
    run = subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *args, **kwargs: runs.append(1) or run(*args, **kwargs))
    with ThreadPoolExecutor(3) as pool:
        folders = set(pool.map(fetch_model, [str(untrained)] * 3))
    assert (len(folders), len(runs)) == (1, 1)


def test_a_truncated_cache_is_rebuilt(untrained):
    graph = fetch_model(str(untrained)) / "names.onnx"
    whole = graph.read_bytes()
    graph.write_bytes(whole[:100])
    fetch_model(str(untrained))
    assert graph.read_bytes() == whole
