"""The built wheel is whole, declares what it imports, and runs the job away from the checkout."""

import ast
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import files
from pathlib import Path

import pytest

from tests.support.gateway import Gateway, clean_environment

ROOT = Path(__file__).parents[1]
PACKAGES = ("gateway", "loop_gateway", "redaction")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    done = subprocess.run(build, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_of(root):
    paths = (path for package in PACKAGES for path in (root / package).rglob("*"))
    return {path.relative_to(root).as_posix() for path in paths if path.is_file() and path.suffix != ".pyc"}


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(unpacked):
    held = files_of(unpacked)
    assert held == files_of(ROOT)
    assert {"gateway/py.typed", "redaction/py.typed", "gateway/store/migrations/env.py"} <= held
    assert any(path.startswith("gateway/store/migrations/versions/r") for path in held)
    assert any(path.startswith("gateway/ui/") and path.endswith(".css") for path in held)
    assert {path.name for path in unpacked.iterdir() if path.suffix != ".dist-info"} == set(PACKAGES)
    assert (
        "loop-gateway = loop_gateway.gateway.cli:main"
        in next(unpacked.glob("*/entry_points.txt")).read_text()
    )


def test_every_import_is_of_a_declared_package(unpacked):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    optional = [each for extra, listed in extras.items() if extra != "dev" for each in listed]
    declared = {re.match(r"[\w-]+", each)[0] for each in project["dependencies"] + optional}
    provided = {path.parts[0].partition(".")[0] for name in declared for path in files(name)}
    statement = re.compile(
        r"^ *(?:from (\w+)\S* import |import (\w+)(?:[\w.]*$|\S* as |\S*  #))", re.MULTILINE
    )
    imported = {a or b for path in unpacked.rglob("*.py") for a, b in statement.findall(path.read_text())}
    hooked = {"botocore"}  # Imported only once the host has loaded it.
    assert imported - provided - hooked - sys.stdlib_module_names == set(PACKAGES)


APP = """
import httpx, sys
from loop_gateway import CaptureMiddleware, CaptureTransport, capture
import gateway, redaction
assert (gateway.WHOSE, redaction.WHOSE) == ("the app's", "the app's")
with capture(config="config.yaml") as scope:
    said = [{"role": "user", "content": "Our codeword, ana@example.org"}]
    httpx.post(sys.argv[1] + "/v1/chat/completions", json={"model": "small-1", "messages": said})
print(*scope.sample_ids)
"""
APPS_REDACTION = """
import gateway
WHOSE = "the app's"
def scrub(text):
    return text.replace("Our codeword", gateway.WHOSE)
"""
REDACTED = r"the app's, \[redacted:email:[a-z]+\]"


@pytest.fixture
def beside_an_app(provider, tmp_path, monkeypatch):
    """A gateway in the folder of an app that has both of our packages' names, and a hook that uses them."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "redaction.py").write_text(APPS_REDACTION)
    (tmp_path / "gateway").mkdir()
    (tmp_path / "gateway/__init__.py").write_text('WHOSE = "the app\'s"')
    settings = {"names": False, "hook": "redaction:scrub"}
    return lambda **options: Gateway(tmp_path, provider.url, redaction=settings, **options)


def test_the_wheel_runs_the_job_beside_an_apps_own_gateway_and_redaction(unpacked, beside_an_app):
    env = {"PYTHONPATH": f".:{unpacked}"}
    where = [sys.executable, "-c", "import loop_gateway.gateway as ours; print(ours.__file__)"]
    assert subprocess.check_output(where, env=clean_environment(**env), text=True).startswith(str(unpacked))
    gateway = beside_an_app(env=env, command=[sys.executable, "-m", "loop_gateway"])
    try:
        reply = gateway.start().consent().chat("Our codeword, ana@example.org")
        assert re.fullmatch(REDACTED, gateway.trace(reply)["messages"][0]["content"])
        assert gateway.http.get("/ui/", follow_redirects=True).status_code == 200
    finally:
        gateway.stop()


def test_an_app_with_its_own_gateway_and_redaction_captures(beside_an_app, provider):
    gateway = beside_an_app()
    assert gateway.run("consent", "on", "default").returncode == 0
    Path("app.py").write_text(APP)
    sample_id = subprocess.check_output([sys.executable, "app.py", provider.url], env=clean_environment())
    trace = gateway.json("traces", "show", sample_id.decode().strip())
    assert re.fullmatch(REDACTED, trace["messages"][0]["content"])


#: What setuptools does for an app that is installed editable.
FINDER = """meta_path.append(type("Finder", (), {"find_spec": lambda self, name, *_: (
    __import__("importlib.machinery").machinery.PathFinder.find_spec(name, ["app"]))})())"""


@pytest.mark.parametrize("file", ["gateway.py", "gateway/__init__.py", "gateway/config.py"])
@pytest.mark.parametrize("place", ["path.insert(0, 'app')", "path.append('app')", FINDER], ids=range(3))
@pytest.mark.parametrize("ours_first", [True, False])
def test_the_short_name_is_the_apps_wherever_it_lies_and_whenever_it_is_imported(
    tmp_path, file, place, ours_first
):
    (path := tmp_path / "app" / file).parent.mkdir(parents=True)
    path.write_text("WHOSE = 'app'")
    module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    steps = ["import loop_gateway.gateway.core.errors", f"sys.{place}; from {module} import WHOSE"]
    code = "; ".join(["import sys", *steps[:: 1 if ours_first else -1]])
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_with_no_such_app_the_short_names_are_ours():
    import gateway
    import loop_gateway
    import redaction

    assert gateway.capture is loop_gateway.capture
    assert redaction is sys.modules["loop_gateway.redaction"]


def test_no_module_of_ours_is_named_in_a_string_or_in_a_migration():
    """Either would reach an app's own `gateway`."""
    named = re.compile(r"""(?:import_module|resolve_name|files)\(f?"(?:gateway|redaction)\b""")
    imported = re.compile(r"^\s*(?:from|import) (?:gateway|redaction)\b", re.MULTILINE)
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        if path != ROOT / "gateway/__init__.py":
            assert not named.search(path.read_text()), path
        if "migrations" in path.parts and path.name != "__init__.py":
            assert not imported.search(path.read_text()), path


def test_the_stubs_give_the_real_arguments():
    def arguments(text):
        classes = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ClassDef))
        return {
            each.name: ast.unparse(method.args)
            for each in classes
            for method in each.body
            if getattr(method, "name", "") == "__init__" and not each.name.startswith("_")
        }

    real = "".join(
        (ROOT / f"gateway/taps/{name}.py").read_text() for name in ("block", "middleware", "transport")
    )
    real = real.replace(": StrPath", ": str | PathLike[str]")
    real = real.replace(": Resolver", ": Callable[[Any], Mapping[str, Any] | None]")
    assert arguments((ROOT / "loop_gateway/__init__.pyi").read_text()) == arguments(real)
