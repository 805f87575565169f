"""`loop-gateway mcp`."""

import argparse
import asyncio
from importlib.util import find_spec

from gateway.cli.shared import backend_from, say, store_of
from gateway.core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-consent", action="store_true", help="let the agent switch recording on, and change its terms"
    )


def run(args: argparse.Namespace) -> None:
    if not find_spec("mcp"):
        raise UserError("This needs the MCP SDK. Install it with: pip install 'loop-gateway[mcp]'")
    from gateway.api.mcp.server import serve

    with backend_from(args) as backend:  # So that a store which can't be used is reported at once.
        config = backend.config
    say(f"Serving the loop in {store_of(config)} over standard input and output.")
    asyncio.run(serve(config, allow_consent=args.allow_consent))
