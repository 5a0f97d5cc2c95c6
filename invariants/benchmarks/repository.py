"""Read a git repository, without changing its files, index or branches."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..errors import CannotCheck, nearest

_DEEPEN = "run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`"
_SUBMODULE_MODE = "160000"  # in the output of git ls-tree
_COMPILED = (".so", ".pyd")
_COMPILED_FROM = ("c", "cc", "cpp", "cxx", "cu", "cuh", "h", "hpp", "pyx", "pxd", "rs", "f90")


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        if not shutil.which("git"):
            raise CannotCheck("bench needs git, which is not on the PATH; install it")
        try:
            return cls(Path(cls(folder).git("rev-parse", "--show-toplevel")).resolve())
        except CannotCheck as error:
            raise CannotCheck(
                f"{folder} is not in a git repository that can be read; "
                f"go to your project's folder, or run `git init` and commit\n{error}"
            ) from None

    def git(self, *arguments: str, **variables: str) -> str:
        done = subprocess.run(
            ["git", *arguments], cwd=self.root, env=os.environ | variables, capture_output=True
        )
        if done.returncode:
            raise CannotCheck(f"git {' '.join(arguments)}: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def commit(self, name: str) -> str:
        try:
            found = self.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except CannotCheck:
            found = ""
        if found.isalnum():  # `^main` is verified too
            return found
        if self._is_shallow():
            raise CannotCheck(f"{name} is not a commit of this shallow clone; {_DEEPEN}")
        if not self.git("rev-list", "--all", "--max-count=1"):
            raise CannotCheck(f"{name} is not a commit, since the repository has none; commit first")
        guess = nearest(name, self.git("for-each-ref", "--format=%(refname:short)").split())
        advice = f"did you mean {guess!r}?" if guess else "name one from `git log`, or `git fetch` it first"
        raise CannotCheck(f"{name} is not a commit; {advice}")

    def history(self, commit_range: str) -> list[str]:
        """List the commits of a range, oldest first, along first parents as asv's graphs do."""
        if self._is_shallow():
            raise CannotCheck(f"this is a shallow clone, which lacks the history to show; {_DEEPEN}")
        try:
            return self.git("rev-list", "--first-parent", "--reverse", *commit_range.split(), "--").split()
        except CannotCheck as error:
            raise CannotCheck(
                f"{commit_range!r} is not a range of commits; give one such as HEAD~5..HEAD, "
                f"or HEAD for all of them\n{str(error).splitlines()[0]}"
            ) from None

    def export(self, commit: str, folder: Path) -> None:
        """Write a commit's files into `folder`, through a temporary index."""
        with tempfile.TemporaryDirectory() as scratch:
            index = str(Path(scratch, "index"))
            for command in (("read-tree", commit), ("checkout-index", "--all", f"--prefix={folder}/")):
                whole = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
                self.git(*whole, *command, GIT_INDEX_FILE=index)
        for entry in self.git("ls-tree", "-rz", commit).split("\0"):
            about, _, path = entry.partition("\t")
            if about.startswith(_SUBMODULE_MODE) and (self.root / path / ".git").exists():
                Repository(self.root / path).export(about.split()[2], folder / path)
        # No commit holds what a build makes, such as _version.py, and a package may not import without it.
        for path in self._ignored((".py", *_COMPILED)):
            copy = folder / path
            if (copy.parent / "__init__.py").exists() and not os.path.lexists(copy):
                shutil.copy(self.root / path, copy)

    def unbuilt_changes(self, base: str, head: str | None) -> list[str]:
        """List the changed sources of compiled extensions, which `bench` does not rebuild."""
        if not any((self.root / path).with_name("__init__.py").exists() for path in self._ignored(_COMPILED)):
            return []
        sources = (f"*.{suffix}" for suffix in _COMPILED_FROM)
        # Unlike `git diff`, this never refreshes the index.
        command = ("diff-tree", "-r", base, head) if head else ("diff-index", base)
        lines = self.git(*command, "--numstat", "--", *sources).splitlines()
        return [line.split("\t")[-1] for line in lines if not line.startswith("0\t0\t")]

    def _ignored(self, endings: tuple[str, ...]) -> list[str]:
        paths = self.git("ls-files", "-z", "--others", "-i", "--exclude-standard", "--directory").split("\0")
        return [path for path in paths if path.endswith(endings)]

    def _is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"
