"""A first test file for a sampler, written from its signature."""

import re
from pathlib import Path

from ..config.settings import Settings
from ..errors import CannotCheck
from ..roles.values import is_plain, source
from ..roles.withheld import is_public
from ..subjects.binding import Bound, bound_parameters
from ..subjects.imports import import_root, importable_name, is_installed
from ..subjects.learned import Learned
from ..subjects.naming import REQUIRED
from ..subjects.targets import Target
from .declarations import observed_declarations

_TEMPLATE = '''\
"""Run with pytest, or give this file to `samplercheck check`.

Give it to `samplercheck pin` and commit .samplercheck/pins/, and these tests also fail
when a commit or an upgrade changes the order, or breaks old checkpoints.
"""

{imports}

{subjects}

@parametrize_with_invariants({names})
def test_invariants(invariant):
    invariant()
'''
_HINTS = {
    "coverage": '    # coverage="exact",  # or "padded", "dropped", "subset", "any"',
    "known": '    # known={"resume": "not written yet"},  # findings that do not fail the gate',
}


def write(targets: list[Target], root: Path, settings: Settings) -> Path:
    """Returns the new file's path from `root`."""
    place, _, attribute = targets[0].name.rpartition(":")
    stem = _snake(attribute if len(targets) == 1 else Path(place).name.removesuffix(".py"))
    folder = Path("tests") if (root / "tests").is_dir() else Path()
    path = folder / f"test_{stem}_invariants.py"
    text = _TEMPLATE.format(
        imports="\n".join(_imports(targets, root, len(folder.parts))),
        subjects="\n".join(_declaration(each, settings) for each in targets),
        names=", ".join(map(_variable, targets)),
    )
    try:
        with (root / path).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise CannotCheck(f"{path} exists, and was left as it is") from None
    except OSError as error:
        raise CannotCheck(f"{path} cannot be written: {error.strerror}") from None
    return path


def _imports(targets: list[Target], root: Path, depth: int) -> list[str]:
    place = targets[0].name.rpartition(":")[0]
    if not (module := importable_name(place, root)):
        raise CannotCheck(f"a test cannot import {place}: give the file a name that `import` finds it by")
    names = ", ".join(dict.fromkeys(_attribute(each).partition(".")[0] for each in targets))
    ours = "from samplercheck.invariants import parametrize_with_invariants, subject"
    # pytest does not put the project's folder on the path, so a module that is not installed needs it.
    top = (import_root(module) or Path("/")).resolve()
    if not top.is_relative_to(root.resolve()) or is_installed(top):
        return [f"from {module} import {names}", ours]
    folder = "".join(f" / {part!r}" for part in top.relative_to(root.resolve()).parts)
    on_path = (
        f"sys.path.append(str(Path(__file__).resolve().parents[{depth}]{folder}))  # unless it is installed"
    )
    return [
        "import sys",
        "from pathlib import Path",
        "",
        ours,
        "",
        on_path,
        f"from {module} import {names}  # noqa: E402",
    ]


def _declaration(target: Target, settings: Settings) -> str:
    bound = bound_parameters(target.subject, Learned())
    free = [each for each in bound if not each.role and each.source not in ("params", "both ways")]
    filled = ", ".join(each.path for each in bound if each.role) or "nothing"
    lines = [f"# Filled by name: {filled}.", f"{_variable(target)} = subject(", f"    {_attribute(target)},"]
    if free and not target.subject.promises.params:
        lines += ["    params={", *map(_values_line, free), "    },"]
    if observed := observed_declarations(target, settings):
        lines.append("    # What it was seen to do. Declared, that cannot change unnoticed.")
        lines += [f"    {each}," for each in observed]
    lines += [hint for name, hint in _HINTS.items() if not any(each.startswith(name) for each in observed)]
    return "\n".join(lines) + "\n)\n"


def _values_line(bound: Bound) -> str:
    if bound.source == "guessed" and not bound.is_blind:
        shown = source(bound.options) if is_plain(bound.options) else "[...]"
        return f'        # "{bound.path}": {shown},  # guessed; list your own values in their place'
    if bound.default is REQUIRED:
        return f'        "{bound.path}": [...],  # required: list the values to try'
    # A default may have come from a secret, and this file is committed.
    shown = source(bound.default) if is_plain(bound.default) and is_public(bound.default) else "..."
    return f'        # "{bound.path}": [{shown}],  # add values to vary it'


def _attribute(target: Target) -> str:
    return target.name.rpartition(":")[2]


def _variable(target: Target) -> str:
    return f"{_snake(_attribute(target))}_subject"


def _snake(name: str) -> str:
    return re.sub(r"\W", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).lower()
