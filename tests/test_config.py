import pickle
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.config import Config, load_config
from gateway.config.section import Section
from gateway.core.errors import ConfigError

ROOT = Path(__file__).parents[1]
CLEAN = """\
listen:
  port: 9090
sources:
  support:
    sample_rate: 0.25
    labels: [a]
redaction:
  names: false
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "config.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path / "config.yaml")

    return load


def test_the_example_loads_and_shows_the_defaults():
    example = load_config(ROOT / "config.example.yaml")
    assert example.sources["support"].sample_rate == 0.25
    assert example.changed() == {"sources", "data_dir"}


def test_every_key_is_in_the_manual():
    manual = (ROOT / "docs/configuration.md").read_text()
    keys = {key for section in Section.__subclasses__() for key in section.kinds()}
    assert not [key for key in keys if f"{key}`" not in manual and f"`{key}." not in manual]


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("9090", '"9090"').replace("0.25", "'0.25'").replace("false", '"false"'),
        CLEAN.replace("false", "No").replace("0.25", ".25").replace("[a]", "a").replace("support", "Support"),
        CLEAN.replace("  ", "\u00a0\u00a0"),
        "---\n" + CLEAN + "loop:\nsecret: ~\n# the end",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, variant):
    assert load(variant) == load(CLEAN)


def test_text_that_looks_like_a_number_or_a_switch_stays_text(load):
    config = load("default_source: no\nsources:\n  2024: {key: 0123}\n  on:\n")
    assert (config.default_source, config.source_keys, list(config.sources)) == (
        "no",
        {"2024": "0123"},
        ["2024", "on"],
    )


def test_variables_are_values_and_never_yaml(load, monkeypatch):
    monkeypatch.setenv("MADE_UP", "a: [b # c")
    config = load("secret: ${MADE_UP}\nlisten:\n  port: ${UNSET_PORT:-81}\nredaction: {allow: ['$${KEPT}']}")
    assert (config.secret.get_secret_value(), config.listen.port) == ("a: [b # c", 81)
    assert config.redaction.allow == ("${KEPT}",)


@pytest.mark.parametrize(
    ("written", "size"),
    [("1_000", 1000), ("64MB", 64 * 10**6), ("1.5 GiB", 3 << 29), ("2k", 2000), ("9 B", 9)],
)
def test_sizes_take_units(load, written, size):
    assert load(f"limits: {{queue_bytes: {written}}}").limits.queue_bytes == size


def test_a_config_is_frozen_and_shows_no_key(load):
    config = load("admin_key: hunter2")
    assert pickle.loads(pickle.dumps(config)) == config != load("admin_key: other")
    assert "hunter2" not in f"{config.as_dict()} {config.admin_key}"
    with pytest.raises(AttributeError):
        config.listen.port = 1


def test_the_data_folder_is_found_from_the_file_not_the_working_folder(load, tmp_path):
    assert load("data_dir: ./here").data_dir == tmp_path / "here"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "sources: {support: {sample_rte: 1}}",
            "sources.support.sample_rte: unknown key; did you mean `sample_rate`?",
        ),
        ("upstreams: {a: {base_ur: x}}", "did you mean `base_url`?"),
        ("sources: {support: {sample_rate: 1.5}}", "sources.support.sample_rate: write a number from 0 to 1"),
        ("sources: {support: {sample_rate: nan}}", "from 0 to 1"),
        ("sources: {support: {enabled: true}}", "run `loop-gateway consent on support`"),
        (
            "sources: {a: {upstream: nope}}",
            "sources.a.upstream: no such upstream; use one of: openai, anthropic",
        ),
        ("sources: {a: {mask_upstream: yes}}", "sources.a.mask_upstream: must be 'credentials' or 'all'"),
        ("sources: {a: {key: hunter2}, b: {key: hunter2}}", "sources.b.key: the same as sources.a.key"),
        ("sources: {my app: {}}", "sources.my app: not a source name"),
        ("sources: {App: {}, app: {}}", "sources: two names differ only in case"),
        ("loop:\n  api_key: ${NOT_SET_ANYWHERE}", "loop.api_key: the variable NOT_SET_ANYWHERE is not set"),
        ("loop: {base_url: 'http://127.0.0.1'}", "loop.api_key: is required"),
        ("loop: {api_key:hunter2}", "loop.api_key: write `key: value`"),
        ("loop: {api_key: ${KEY}, x: hunter2}", "quote a variable"),
        ("loop:\n\tapi_key: hunter2", "line 2 is not valid YAML; use spaces"),
        ("admin_key: “hunter2”", "admin_key: a key is one word"),
        ("upstreams: {a: {base_url: api.example/v1}}", "upstreams.a.base_url: write a full http"),
        ("upstreams: {a: {base_url: 'https://u:hunter2@h/v1'}}", "use `api_key`"),
        ("store: mysql://u:hunter2@h/db", "store: write a postgresql://"),
        ("listen: {port: 1}\nlisten: {port: 2}", "line 2: `listen` is set twice"),
        ("listen: 8080", "listen: expected `key: value`"),
        ("limits: {queue_bytes: lots}", "limits.queue_bytes: write a size"),
        ("limits: {queue_bytes: '1,000,000'}", "limits.queue_bytes: write a size"),
        ("limits: {worker_bytes: 1MB}", "256MiB or more"),
        ("limits: {drain_seconds: 0}", "limits.drain_seconds: write a plain number above 0"),
        ("limits: {connections: 1.5}", "limits.connections: write a whole number of 1 or more"),
        ("listen: {port: 65536}", "listen.port: write a whole number from 0 to 65535"),
        ("redaction: {names: hunter2}", "redaction.names: write true or false"),
        ("redaction: {allow: [a, [hunter2]]}", "redaction.allow.1: write one text value"),
        ("admin_key: $ADMIN_KEY", "admin_key: this would be the key itself; write a variable as ${NAME}"),
        ("reviewers: {ana: $(ANA)}", "reviewers.ana: this would be the key itself"),
        ("loop: {api_key: os.environ/KEY}", "loop.api_key: this would be the key itself"),
        ("- a", "expected `key: value` lines"),
        (b"secret: caf\xe9", "save it as UTF-8"),
    ],
)
def test_a_mistake_gets_one_line_with_the_key_and_the_fix_and_no_secret(load, text, expected):
    with pytest.raises(ConfigError) as raised:
        load(text)
    assert expected in str(raised.value)
    assert "\n" not in str(raised.value)
    assert "hunter2" not in str(raised.value)


PIECES = [
    *Config.kinds(),
    "a",
    "port",
    "key",
    "base_url",
    ": ",
    "\n",
    "\n  ",
    "- ",
    "{",
    "}",
    "[",
    "]",
    ", ",
]
PIECES += ["1", "'", "&x ", "*x", "<<", "? ", "!!int ", "!!set ", "${", "~", "\0", "http://["]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_file_either_loads_or_gets_a_config_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    path.write_text(text)
    try:
        assert isinstance(load_config(path), Config)
    except ConfigError as error:
        assert str(error).startswith(str(path))
