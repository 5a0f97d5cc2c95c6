"""Read a project's asv.conf.json, and check out the trees that its suite measures."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv.config import Config
from asv.util import UserError

from ..errors import CannotCheck
from .repository import Repository

CONFIG = "asv.conf.json"
USUAL_PYTHONPATH = ("src", ".")


@dataclass(frozen=True)
class Tree:
    """This holds the files of one commit, or the working tree."""

    name: str
    root: Path
    commit: str | None = None  # None for the working tree
    borrowed: bool = False  # it had no suite, and was given another tree's


@dataclass(frozen=True)
class Suite:
    repository: Repository
    file: Path
    config: dict[str, Any]

    @classmethod
    def nearest(cls, repository: Repository, start: Path) -> "Suite | None":
        folders = (folder for folder in (start, *start.parents) if folder.is_relative_to(repository.root))
        files = (folder / name for folder in folders for name in (CONFIG, f"{CONFIG}c"))
        if not (file := next(filter(Path.is_file, files), None)):
            return None
        try:
            config = vars(Config.load(str(file)))
        except (UserError, OSError, ValueError, TypeError) as error:
            raise CannotCheck(f"{file} cannot be read: {error}") from None
        paths = config.setdefault("pythonpath", list(USUAL_PYTHONPATH))
        if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
            raise CannotCheck(f'{file}: pythonpath must be a list of folders, such as ["src"], got {paths!r}')
        for key in ("benchmark_dir", "results_dir", "html_dir"):
            if not isinstance(config[key], str) or not config[key]:
                raise CannotCheck(f"{file}: {key} must be a folder's name in quotes, got {config[key]!r}")
        suite = cls(repository, file, config)
        if suite.benchmarks(repository.root) == repository.root:
            raise CannotCheck(f"{file}: benchmark_dir must be a folder of its own, such as benchmarks")
        return suite

    @property
    def working_tree(self) -> Tree:
        return Tree("working tree", self.repository.root)

    def benchmarks(self, root: Path) -> Path:
        return root / self._from_root(self.config["benchmark_dir"])

    def pythonpath(self, root: Path) -> list[Path]:
        return [root / self._from_root(path) for path in self.config["pythonpath"]]

    def output(self, key: str, small: bool) -> Path:
        """Return the folder for results or the site. Small sizes have their own, beside the full ones."""
        return Path(os.path.normpath(self.file.parent / self.config[key]) + ("-small" if small else ""))

    @contextmanager
    def checked_out(self, commit: str, name: str, lender: Tree) -> Iterator[Tree]:
        """Copy a commit to a temporary folder. It keeps its own suite, or borrows `lender`'s.

        With its own suite, a benchmark that is deleted later shows as missing.
        """
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            self.repository.export(commit, root)
            own, lent = self.benchmarks(root), self.benchmarks(lender.root)
            has_suite = (root / self._from_root(self.file.name)).exists() and (own / "__init__.py").exists()
            if not has_suite and lent.is_dir():
                if own.is_symlink() or own.is_file():
                    own.unlink()
                shutil.rmtree(own, ignore_errors=True)
                shutil.copytree(lent, own, ignore=shutil.ignore_patterns("__pycache__"))
            yield Tree(name, root, commit, borrowed=not has_suite)

    def _from_root(self, path: str) -> Path:
        full = Path(os.path.normpath(self.file.parent / path))
        if not full.is_relative_to(self.repository.root):
            raise CannotCheck(
                f"{self.file} names {path}, which is outside the repository and so in no commit"
            )
        return full.relative_to(self.repository.root)
