"""The `lorewell` command, in a process of its own."""

import json
import os
import subprocess
import sys


def lorewell(home, *arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "lorewell.cli", *map(str, arguments)],
        env=os.environ | {"LOREWELL_HOME": str(home), "COLUMNS": "200", **variables},
        capture_output=True,
        text=True,
    )


def as_json(home, *arguments):
    done = lorewell(home, *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
