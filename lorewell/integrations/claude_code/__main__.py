"""`lorewell hook` as its printed configuration runs it: without Typer, which doubles its start."""

import sys
from argparse import ArgumentParser
from pathlib import Path

from lorewell.integrations.claude_code.hook import Options, answer

parser = ArgumentParser(prog="lorewell hook")
parser.add_argument("--project")
required = {"user": str, "home": Path, "tenant": str, "budget": int, "timeout": float}
for name, kind in required.items():
    parser.add_argument(f"--{name}", type=kind, required=True)
try:
    options = Options(**vars(parser.parse_args()))
except SystemExit as usage:
    sys.exit(1 if usage.code else 0)  # Claude Code would take the usual 2 for a veto.
answer(options)
