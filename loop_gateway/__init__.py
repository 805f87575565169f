"""Capture model calls as redacted, consented training traces."""

from importlib import import_module

from loop_gateway import _imports

_HOMES = {
    "CaptureMiddleware": "taps.middleware",
    "CaptureTransport": "taps.transport",
    "capture": "taps.block",
    "reward": "models.reward",
}
__all__ = list(_HOMES)

_imports.install()


def __getattr__(name: str) -> object:
    """On demand, because the command line and the worker import this package too."""
    if name not in _HOMES:
        raise AttributeError(f"module 'loop_gateway' has no attribute {name!r}")
    return getattr(import_module(f".gateway.{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
