"""What the benchmarks share: calling mmtune, and putting a script through record, sweep and run."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Figures = dict[str, dict[str, float]]


def common_options(description: str | None, folder: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--mmtune", default="build/mmtune", help="the command (default %(default)s)")
    parser.add_argument("-o", "--output", type=Path, default=Path(folder), help="a folder for the results")
    parser.add_argument("--budget", help="seconds for each sweep")
    return parser


def mmtune(options: argparse.Namespace, *arguments: str | Path) -> str:
    """Gives its standard output."""
    command = [options.mmtune, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def sweep(options: argparse.Namespace, problems: Path, tuned: Path) -> None:
    budget = ["--budget", options.budget] if options.budget else []
    print(mmtune(options, "sweep", problems, "-o", tuned, "--counters", "none", *budget), file=sys.stderr)


def entries_of(tuned: Path) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = json.loads(tuned.read_text())["entries"]
    return entries


def record_sweep_run(options: argparse.Namespace, *extra: str) -> tuple[Figures, Figures, str]:
    """Runs this script again with `--phase cublas`, then `--phase mmtune`; each prints its figures as JSON.

    The recorded run is also the baseline, since recording costs only host time. Gives both runs' figures and
    the report of calls taken.
    """
    options.output.mkdir(parents=True, exist_ok=True)
    problems, tuned = options.output / "problems.csv", options.output / "tuned.json"
    script = [sys.executable, *sys.argv, *extra, "--phase"]
    before = mmtune(options, "record", "-o", problems, "--", *script, "cublas")
    sweep(options, problems, tuned)
    command = [options.mmtune, "run", str(tuned), "--report", "--", *script, "mmtune"]
    after = subprocess.run(command, check=False, capture_output=True, text=True)
    print(after.stderr, file=sys.stderr)
    after.check_returncode()
    (options.output / "report.txt").write_text(after.stderr)
    return json.loads(before.splitlines()[-1]), json.loads(after.stdout.splitlines()[-1]), after.stderr
