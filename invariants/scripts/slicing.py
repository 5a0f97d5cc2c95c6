"""Find the recorded lines that bear on the last one."""

import ast

from .names import assigned, stem, used

# A call on one of these may change what it was made from.
LIVE = {"sampler", "pass", "loader", "copied", "inner"}
_READINGS = {"steps", "rows", "length", "results"}
_QUESTIONS = {"length", "mask", "before", "rows"}  # asking changes nothing in a sound sampler
# Each of these calls holds until the next of its kind. `modules` stands for any use of `sys.modules`.
_SURROUNDINGS = {"seed_globals", "export_rank", "join_group", "act_as_worker", "swap_modules", "modules"}


def needed_lines(lines: list[str], keeps_questions: bool = False) -> list[str]:
    """Keep every call on the objects that the last line's values come from, up to where it gets them.

    A call that the fault ignores stays, since a mended sampler may need it.
    """
    trees = [ast.parse(line) for line in lines]
    recorded, made_from = set(assigned(*trees)), dict[str, set[str]]()
    touched = []
    for tree in trees:
        names = used(tree) & recorded | set(assigned(tree))
        names = names.union(*(made_from.get(name, ()) for name in names))
        made_from |= {name: names for name in assigned(tree) if stem(name) in LIVE and name not in made_from}
        touched.append(names)

    kept, needed, wanted = list[str](), set[str](), set[str]()
    for line, tree, names in reversed(list(zip(lines, trees, touched, strict=True))):
        if kept and not names and (kinds := _surroundings_set_by(tree)):
            kept += [line] if kinds & wanted else []
            wanted -= kinds
            continue
        results = assigned(tree)
        is_idle = bool(results) and all(stem(name) in _QUESTIONS and name not in needed for name in results)
        if not kept or not names or (names & needed and (keeps_questions or not is_idle)):
            kept.append(line)
            needed |= names
            if not names or not set(map(stem, names)) <= _READINGS:
                wanted.update(_SURROUNDINGS)
    return kept[::-1]


def _surroundings_set_by(tree: ast.AST) -> set[str]:
    return _SURROUNDINGS & {getattr(node, key, "") for node in ast.walk(tree) for key in ("id", "attr")}


def without_seeding(lines: list[str]) -> list[str]:
    """Leave out the lines that seed the global generators, also inside functions."""
    kept = []
    for line in lines:
        calls = (node for node in ast.walk(ast.parse(line)) if isinstance(node, ast.Expr))
        seedings = {call.lineno for call in calls if "seed_globals" in used(call)}
        kept.append("\n".join(part for at, part in enumerate(line.split("\n"), 1) if at not in seedings))
    return list(filter(None, kept))
