import itertools
import secrets
import shutil

import pytest

from gateway.config import load_config
from gateway.delivery.backend import Backend
from tests.support.gateway import clean_environment, serving
from tests.support.provider import Provider

#: Exports and removals start a process of low priority, which a busy machine keeps waiting.
PATIENCE_MS = 60_000
NUMBERS = itertools.count()
#: Chromium would start renderers for its own address bar with each window, which doubles a test's cost.
LEAN = (
    "--disable-features=InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    "WebUIOmniboxAimPopup,WebUIOmniboxPopup"
)
SIGN_OUT = """async () => {
  const load = (name) => import(new URL(name, document.querySelector("script").src));
  (await load("saves.js")).saves.discardAll();
  (await load("api.js")).session.close();
  document.getElementById("toast").replaceChildren();
}"""
NO_GPU = ("--disable-gpu", "--disable-gpu-rasterization", "--disable-software-rasterizer")


@pytest.fixture(scope="package")
def shared_provider():
    with Provider() as server:
        yield server


@pytest.fixture(scope="package")
def gateway(tmp_path_factory, shared_provider):
    """Shared, because a worker takes seconds to start. Each test keeps to sources of its own."""
    reviewers = {name: secrets.token_hex() for name in ("ana", "ben")}
    with serving(tmp_path_factory, shared_provider, reviewers=reviewers) as running:
        yield running


@pytest.fixture(scope="package")
def backend(gateway):
    """The gateway's store, for filling it quickly."""
    with Backend(load_config(str(gateway.config_path))) as opened:
        yield opened


@pytest.fixture
def source(gateway):
    name = f"source-{next(NUMBERS)}"
    gateway.consent(name)
    return name


@pytest.fixture(scope="package")  # No wider: Playwright keeps an event loop running in this thread.
def browser():
    if not (path := next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)):
        pytest.skip("Chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=path, env=clean_environment(), args=[LEAN, *NO_GPU])
        yield launched
        launched.close()


@pytest.fixture(scope="package")
def tab(browser):
    """Shared, because loading the page costs more than most tests do."""
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        opened = context.new_page()
        opened.faults = []
        opened.on("pageerror", lambda error: opened.faults.append(error.message))
        opened.on("console", lambda line: "Security Policy" in line.text and opened.faults.append(line.text))
        yield opened


@pytest.fixture
def page(tab):
    """Signed out. It fails its test on a script error or a breach of the page's own security policy."""
    tab.set_viewport_size({"width": 1280, "height": 800})
    yield tab
    for other in tab.context.pages[1:]:
        other.close()
    tab.unroute_all(behavior="ignoreErrors")
    tab.evaluate(SIGN_OUT)
    faults, tab.faults = tab.faults, []
    assert faults == []
