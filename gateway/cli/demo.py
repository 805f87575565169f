"""`loop-gateway demo`."""

import argparse

from gateway.cli.shared import between


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", metavar="P", type=between(int, 0, 65535), help="default: 8080, or a free one if it is busy"
    )


def run(args: argparse.Namespace) -> None:
    from gateway.demo.run import run_demo

    if args.config or args.data_dir:
        print("The demo has its own settings and data folder, so it ignores --config and --data-dir.\n")
    run_demo(args.port)
