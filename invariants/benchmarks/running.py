"""Run asv on one tree, in the current environment."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from asv.machine import MachineCollection
from asv.util import UserError

from ..errors import CannotCheck
from .hook import SIZE_VARIABLE
from .origins import REPOSITORY_VARIABLE, TREE_VARIABLE
from .suite import Suite, Tree

OnLine = Callable[[str], None]  # is given each line that asv prints
_LAST_LINES = 10  # of asv's output, shown where no error can be picked out
_THIS_ENVIRONMENT = {"environment_type": "existing", "matrix": {}, "include": [], "exclude": []}


@dataclass(frozen=True)
class AsvRun:
    succeeded: bool
    output: str

    @property
    def cause(self) -> str:
        """Give the distinct errors in asv's output, each with the last place in its traceback."""
        errors = re.findall(
            r'^( *)  File "(.*)", line (\d+).*\n(?:\1   .*\n)*\1(?!  File)(\S.*)', self.output, re.MULTILINE
        )
        lines = [
            re.sub(r"^[\w.]+\.CannotCheck: ", "", error)
            + (f" ({file}, line {line})" if _is_in_user_code(file, error) else "")
            for _, file, line, error in errors
            if not error.startswith(("Traceback", "Exception ignored"))
        ]
        lines += re.findall(
            r"asv: benchmark (?:timed out.*|failed \(exit status -.*)|No benchmarks selected", self.output
        )
        return "\n".join(dict.fromkeys(lines) or self.output.strip().splitlines()[-_LAST_LINES:])


def _is_in_user_code(file: str, error: str) -> bool:
    return not file.startswith("<") and ".CannotCheck: " not in error


@dataclass(frozen=True)
class AsvRunner:
    suite: Suite
    small: bool = False
    patterns: Sequence[str] = ()  # none selects every benchmark
    machine: str | None = None

    def measure(self, tree: Tree, results: Path, on_line: OnLine = lambda _: None) -> AsvRun:
        self._introduce_machine()
        # Ahead of the installed package. Every commit then meets the same numpy and Python.
        path = os.pathsep.join(map(str, self.suite.pythonpath(tree.root)))
        variables = {
            "ASV_PYTHONPATH": path,
            # For the processes that a benchmark starts.
            "PYTHONPATH": os.pathsep.join(filter(None, (path, os.environ.get("PYTHONPATH")))),
            "PYTHONHASHSEED": "0",
            SIZE_VARIABLE: "small" if self.small else "full",
            TREE_VARIABLE: str(tree.root),
            REPOSITORY_VARIABLE: str(self.suite.repository.root),
        }
        if not tree.commit:
            variables["PYTHONDONTWRITEBYTECODE"] = "1"
        # In an existing environment asv saves results only under a commit's name.
        arguments = ["run", "--python=same", "--show-stderr", f"--set-commit-hash={tree.commit or 'HEAD'}"]
        arguments += [f"--bench={pattern}" for pattern in self.patterns]
        arguments += [f"--machine={self.machine}"] if self.machine else []
        folders = {"benchmark_dir": self.suite.benchmarks(tree.root), "results_dir": results}
        run = self._asv(arguments, folders, variables, on_line)
        return AsvRun(run.succeeded, run.output.replace(f"{tree.root}{os.sep}", ""))

    def publish(self, results: Path, site: Path) -> AsvRun:
        return self._asv(["publish"], {"results_dir": results, "html_dir": site}, {})

    def _introduce_machine(self) -> None:
        """Register this machine with asv, which would otherwise stop and ask about it."""
        try:
            MachineCollection.load(self.machine or platform.node())
        except UserError:
            run = self._asv(
                ["machine", "--yes", *([f"--machine={self.machine}"] if self.machine else [])], {}, {}
            )
            if not run.succeeded:
                raise CannotCheck(
                    f"asv cannot describe this machine in ~/.asv-machine.json:\n{run.cause}"
                ) from None

    def _asv(
        self,
        arguments: list[str],
        folders: Mapping[str, Path],
        variables: Mapping[str, str],
        on_line: OnLine = lambda _: None,
    ) -> AsvRun:
        with tempfile.TemporaryDirectory() as scratch:
            # asv works in the folder of its configuration, so every path is given in full.
            ours = {"repo": self.suite.repository.root, "branches": ["HEAD"], "env_dir": scratch, **folders}
            config = Path(scratch, "asv.conf.json")
            settings = {"version": 1, **self.suite.config, **_THIS_ENVIRONMENT, **ours}
            config.write_text(json.dumps(settings, default=str))
            lines = []
            with subprocess.Popen(
                [sys.executable, "-u", "-m", "asv", *arguments, f"--config={config}"],
                cwd=scratch,
                env={**os.environ, **variables, "TMPDIR": scratch},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,  # if Ctrl-C ended asv first, its children could not be found
            ) as process:
                try:
                    for line in process.stdout or ():
                        lines.append(line)
                        on_line(line)
                except BaseException:
                    _kill_tree(process.pid)
                    raise
            return AsvRun(not process.returncode, "".join(lines))


def _kill_tree(pid: int) -> None:
    """Kill a process and its descendants, which asv puts in process groups of their own."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.suspend()  # so that it starts no more
        for child in process.children():
            _kill_tree(child.pid)
        process.kill()
