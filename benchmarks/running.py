"""Running asv on the working tree or on one commit, in the current environment."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIG = json.loads((ROOT / "asv.conf.json").read_text())


class CannotMeasure(Exception):
    pass


@dataclass(frozen=True)
class Selection:
    small: bool
    pattern: str | None

    def folder(self, key: str) -> Path:
        """Small sizes have their own results and site, so that they never displace the full ones."""
        return ROOT / (str(CONFIG[key]) + "-small" * self.small)


def run_working_tree(selection: Selection) -> int:
    return int(not _run_suite(ROOT, selection.folder("results_dir"), selection))


def run_commit(commit: str, results: Path, selection: Selection) -> bool:
    """Whether every benchmark ran. The commit is measured by its own suite and its own workloads."""
    with tempfile.TemporaryDirectory() as tree:
        git("clone", "--quiet", "--shared", "--no-checkout", ".", tree)
        git("-C", tree, "checkout", "--quiet", "--detach", commit)
        return _run_suite(Path(tree), results, selection, f"--set-commit-hash={commit}")


def has_suite(commit: str) -> bool:
    return bool(git("ls-tree", commit, CONFIG["benchmark_dir"]))


def git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise CannotMeasure(f"git {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout.strip()


def asv(*arguments: str, folders: dict[str, Path], variables: dict[str, str] | None = None) -> bool:
    """Whether asv succeeded, with `folders` in place of those in asv.conf.json."""
    with tempfile.TemporaryDirectory() as scratch:
        # asv works in the folder of its configuration, so every path is given in full.
        paths = {key: ROOT / CONFIG[key] for key in ("repo", "env_dir")} | folders
        config = Path(scratch, "asv.conf.json")
        config.write_text(json.dumps(CONFIG | paths, default=str))
        command = [sys.executable, "-m", "asv", *arguments, f"--config={config}"]
        return not subprocess.run(command, env=os.environ | (variables or {})).returncode


def _run_suite(tree: Path, results: Path, selection: Selection, *options: str) -> bool:
    if not (Path.home() / ".asv-machine.json").exists():
        subprocess.run([sys.executable, "-m", "asv", "machine", "--yes"], cwd=ROOT, capture_output=True)
    return asv(
        *("run", "--python=same", "--show-stderr", *options),
        *([f"--bench={selection.pattern}"] if selection.pattern else []),
        folders={"benchmark_dir": tree / CONFIG["benchmark_dir"], "results_dir": results},
        variables={
            # Ahead of the installed package. Every commit then meets the same numpy and Python.
            "ASV_PYTHONPATH": str(tree / ".dev"),
            "SAMPLERCHECK_BENCHMARK_SIZE": "small" if selection.small else "full",
        },
    )
