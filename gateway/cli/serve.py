"""`loop-gateway serve`."""

import argparse
from functools import partial

from gateway.cli.shared import between, command_line
from gateway.config import ADMIN_KEY_FILE, DATABASE_FILE, Config, load_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", metavar="H", help="default: 127.0.0.1")
    add("--port", metavar="P", type=between(int, 0, 65535), help="default: 8080")
    add("--upstream", metavar="URL", help="send every call here, such as http://127.0.0.1:11434/v1")
    add("--workers", metavar="N", type=between(int, 1, 64), default=1, help="serving processes")


def run(args: argparse.Namespace) -> None:
    from gateway.server.serve import serve

    flags = {"data_dir": args.data_dir, "host": args.host, "port": args.port, "upstream": args.upstream}
    serve(partial(load_config, args.config, **flags), args.workers, partial(_announce, args))


def _announce(args: argparse.Namespace, config: Config, address: str) -> None:
    key = "the config's `admin_key`" if config.admin_key else f"the key in {config.data_dir / ADMIN_KEY_FILE}"
    lines = [
        f"loop-gateway is forwarding to {', '.join(config.upstreams)}. Point your app at it:",
        f"  export OPENAI_BASE_URL={address}/v1",
        f"  export ANTHROPIC_BASE_URL={address}",
        f"Review page: {address}/ui (sign in with {key})",
    ]
    # Otherwise the worker asks the loop and logs the same, so that start-up waits for no store.
    if not config.loop and not config.store and not (config.data_dir / DATABASE_FILE).exists():
        lines.append("No source has consent, so nothing is recorded. Give it with:")
        lines.append(f"  {command_line(args, f'consent on {config.default_source}')}")
    print(*lines, sep="\n", flush=True)
