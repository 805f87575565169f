"""Capture model calls as redacted, consented training traces."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["CaptureMiddleware", "CaptureTransport", "capture", "reward"]

if TYPE_CHECKING:
    from gateway.models.reward import reward
    from gateway.taps.block import capture
    from gateway.taps.middleware import CaptureMiddleware
    from gateway.taps.transport import CaptureTransport
elif __name__ == "gateway":  # Only `loop_gateway` decides what this name stands for, so ask again.
    del sys.modules["gateway"]
    import_module("loop_gateway")
    import_module("gateway")
else:
    from loop_gateway import __getattr__  # noqa: F401
