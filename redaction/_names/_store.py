"""Where models are kept, and how a larger one gets there."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from redaction._errors import ModelUnavailable

SHIPPED = Path(__file__).with_name("weights")
SMALL_FILE, GATE_FILE = "tagger.npz", "gate.onnx"
# The model that the docs suggest is pinned, so that a change on the hub cannot change what is redacted.
REVISIONS = {"dslim/distilbert-NER": "dfa2838a127384aabb82ed7719e16dab84c42a2a"}
FORMAT = 1
FIRST_ANSWER_SECONDS = 20
FETCH_SECONDS = 1800
MANIFEST = "manifest.json"
# The manifest comes last: a folder counts as a model only once it is there.
FILES = ("names.onnx", "embeddings.npy", "scales.npy", "vocab.txt", MANIFEST)
SOURCE_FILES = ("config.json", "vocab.txt", "model.safetensors")
_CONVERTERS = ("onnx", "safetensors", "huggingface_hub")
HUB_ID = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?")


def unavailable(model: object, cause: str) -> ModelUnavailable:
    cure = (
        "Install loop-gateway again"
        if model == str(SHIPPED)
        else "Run `loop-gateway fetch-model` where the hub can be reached, set `redaction.model` to a "
        "fetched folder, leave it out to use the built-in model"
    )
    message = (
        f"The model for names, {model}, is unavailable: {cause}. {cure}, or set `redaction.names: false`."
    )
    return ModelUnavailable(" ".join(message.splitlines()))


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The manifest, if the folder holds the whole of a converted model."""
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        whole = all((folder / name).stat().st_size == manifest["sizes"][name] for name in FILES[:-1])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return manifest if whole else None


def fetch_model(model: str | None = None, folder: Path | None = None) -> Path:
    """Return a folder that holds the model and works offline and read-only.

    `model` is a hub id or a folder, and None is the shipped one. A model that needs converting is converted
    once, into the user's cache. With `folder`, the result is copied there.
    """
    model = model or str(SHIPPED)
    try:
        found = Path(model).expanduser().absolute()
        is_small = not read_manifest(found) and (found / SMALL_FILE).is_file()
        if not is_small and not read_manifest(found):
            source, key = _identify(model, found)
            found = _cache() / f"{key}-{FORMAT}"
            if not read_manifest(found):
                _build(source, found)
        if folder is None or (folder := Path(folder).expanduser().absolute()) == found:
            return found
        if is_small or read_manifest(folder) != read_manifest(found):
            _install(
                found,
                folder,
                [name for name in (SMALL_FILE, GATE_FILE) if (found / name).exists()] if is_small else FILES,
            )
        return folder
    except OSError as error:
        place = f" at {error.filename}" if error.filename else ""
        raise unavailable(model, f"{error.strerror or type(error).__name__}{place}") from None


def _cache() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(root, "loop-gateway", "models").absolute()


def _identify(model: str, local: Path) -> tuple[str, str]:
    """What to convert, and the name to keep the result under."""
    if all((local / name).is_file() for name in SOURCE_FILES):
        stats = [(local / name).stat() for name in SOURCE_FILES]
        stamp = repr((str(local), [(stat.st_size, stat.st_mtime_ns) for stat in stats]))
        return str(local), "folder-" + sha256(stamp.encode()).hexdigest()[:16]
    if local.is_dir():
        raise unavailable(model, f"the folder holds neither a fetched model nor {', '.join(SOURCE_FILES)}")
    if not HUB_ID.fullmatch(model):
        raise unavailable(model, "there is no such folder")
    pin = f"-{REVISIONS[model][:8]}" if model in REVISIONS else ""
    return model, model.replace("/", "--") + pin


def _build(source: str, target: Path) -> None:
    from filelock import FileLock

    if not all(map(find_spec, _CONVERTERS)):
        raise ModelUnavailable(
            f"The model for names, {source}, needs an extra: run `pip install 'loop-gateway[large-model]'`, "
            "or leave `redaction.model` out to use the built-in model."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock", timeout=FETCH_SECONDS):
        if read_manifest(target):  # Another process did it while this one waited.
            return
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".converting-") as scratch:
            script = Path(__file__).with_name("_convert.py")
            revision = REVISIONS.get(source, "")
            try:
                done = subprocess.run(
                    [sys.executable, "-P", str(script), source, revision, str(FIRST_ANSWER_SECONDS), scratch],
                    env={**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"},
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    timeout=FETCH_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise unavailable(source, f"fetching it took over {FETCH_SECONDS // 60} minutes") from None
            if done.returncode:
                said = done.stdout.strip().rpartition("\n")[2]
                raise unavailable(source, said or f"converting it ended with status {done.returncode}")
            _install(Path(scratch), target, FILES)


def _install(source: Path, target: Path, names: Sequence[str]) -> None:
    """Replace each file whole, so that a process that has the old one mapped is unharmed."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".copying-") as scratch:
        for name in names:
            shutil.copyfile(source / name, Path(scratch, name))
        (target / MANIFEST).unlink(missing_ok=True)
        for name in names:
            Path(scratch, name).replace(target / name)
