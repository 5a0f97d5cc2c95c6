"""Writing lines that repeat, as those of the ranks do, as one loop."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from itertools import pairwise

from .names import assigned, expression, stem, substituted, used

Block = list[ast.stmt]
LONGEST_TURN = 40  # statements; the search for a longer one would take too long
FEWEST_TURNS = 3  # two turns read as well when they are written out, unless they are ranks


def with_loops(statements: Block, taken: set[str]) -> Block:
    """Replace repeated statements by loops. `taken` holds the names that a loop's variable may not have."""
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            statement.body = with_loops(statement.body, taken | {one.arg for one in statement.args.args})
    runs = (run for run in _runs(statements) if len(run[1]) >= FEWEST_TURNS or _is_of_ranks(run[1]))
    start, turns = max(runs, key=lambda run: (len(run[1]) - 1) * len(run[1][0]), default=(0, []))
    if not turns:
        return statements
    names = ["rank"] if _is_of_ranks(turns) else []
    names += ["epoch"] if "set_epoch" in ast.unparse(ast.Module(turns[0], [])) else []
    variable = next(name for name in (*names, "turn", "turn_") if name not in taken)
    loop, rest = _loop(turns, variable, statements[start + len(turns) * len(turns[0]) :])
    return [*with_loops([*statements[:start], *loop, *rest], taken)]


def _is_of_ranks(turns: list[Block]) -> bool:
    """Whether the turns are ranks: each builds one sampler, from its number and the count of turns."""
    count, builds = len(turns), list(map(stem, assigned(*turns[0]))).count("sampler")
    return builds == 1 and {tuple(range(count)), (count,) * count} <= set(_columns(turns))


def _leaves(statements: Block) -> list[ast.Name | ast.Constant]:
    """Give the nodes that may differ from turn to turn: whole numbers, and numbered names."""
    return [
        node
        for statement in statements
        for node in ast.walk(statement)
        if (isinstance(node, ast.Name) and stem(node.id))
        or (isinstance(node, ast.Constant) and type(node.value) is int)
    ]


def _columns(turns: list[Block]) -> list[tuple[object, ...]]:
    values = ([leaf.id if isinstance(leaf, ast.Name) else leaf.value for leaf in _leaves(t)] for t in turns)
    return list(zip(*values, strict=True))


def _pattern(statement: ast.stmt) -> str:
    for leaf in _leaves([blank := deepcopy(statement)]):
        vars(leaf).update({"id": stem(leaf.id)} if isinstance(leaf, ast.Name) else {"value": 0})
    return ast.dump(blank)


def _runs(statements: Block) -> Iterator[tuple[int, list[Block]]]:
    """Yield each place from which some statements repeat, with the turns that a loop could make of them."""
    patterns = list(map(_pattern, statements))
    for size in range(1, min(LONGEST_TURN, len(statements) // 2) + 1):
        covered = 0
        for start in range(len(statements) - 2 * size + 1):
            first, count = patterns[start : start + size], 1
            while start >= covered and patterns[start + count * size :][:size] == first:
                count += 1
            turns = [statements[start + at * size :][:size] for at in range(count)]
            while turns[1:] and not _is_regular(turns):
                turns = turns[:-1] if _is_regular(turns[:2]) else []
            if turns[1:]:
                yield start, turns
                covered = start + (len(turns) - 1) * size


def _leaves_a_pass_open(turn: Block) -> bool:
    """Whether a turn leaves a pass of a shared sampler open. In a loop, the next turn would close it."""
    names, text = assigned(*turn), ast.unparse(ast.Module(turn, []))
    passes = [] if "sampler" in map(stem, names) else [name for name in names if stem(name) == "pass"]
    endings = ("take({})", "take({}, read", "del {}", "{}.close()")
    return any(all(ending.format(name) not in text for ending in endings) for name in passes)


def _is_regular(turns: list[Block]) -> bool:
    """Whether numbers move by even steps, and every name that changes is assigned by its own turn."""
    if any(isinstance(statement, ast.FunctionDef | ast.For) for statement in turns[0]) or _leaves_a_pass_open(
        turns[0]
    ):
        return False
    own = set(zip(*(assigned(*turn) for turn in turns), strict=False))
    return all(
        len({after - before for before, after in pairwise(column)}) == 1  # type: ignore[operator]
        if type(column[0]) is int
        else column in own or (len(set(column)) == 1 and all(column[0] not in names for names in own))
        for column in _columns(turns)
    )


def _loop(turns: list[Block], variable: str, rest: Block) -> tuple[Block, Block]:
    """Give the loop, and the statements after it, which now find what each turn made in a list."""
    body, formulas = turns[0], {}
    for leaf, (first, second, *_) in zip(_leaves(body), _columns(turns), strict=True):
        if type(first) is int and type(second) is int and first != second:
            step = variable if second - first == 1 else f"{second - first} * {variable}"
            formulas[id(leaf)] = expression(f"{first} + {step}" if first else step)
    families = list(zip(*(assigned(*turn) for turn in turns), strict=True))
    body, lists = list(map(_Numbers(formulas).visit, body)), []
    for family in families:
        if not used(*rest) & set(family[:-1]):
            rest = substituted(rest, {family[-1]: family[0]})
            continue
        lists.append(name := family[0])
        at = next(at for at, statement in enumerate(body) if name in assigned(statement))
        appending = ast.parse(f"{name}.append({ast.unparse(vars(body[at])['value'])})").body
        body[at:] = [*appending, *substituted(body[at + 1 :], {name: f"{name}[-1]"})]
        rest = list(map(_Turns(family).visit, rest))
    head = [f"{', '.join(lists)} = {', '.join('[]' for _ in lists)}"] if lists else []
    loop = ast.parse("\n".join([*head, f"for {variable if formulas else '_'} in range({len(turns)}): ..."]))
    vars(loop.body[-1])["body"] = body
    return loop.body, rest


class _Numbers(ast.NodeTransformer):
    def __init__(self, formulas: dict[int, ast.expr]) -> None:
        self.formulas = formulas

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return self.formulas.get(id(node), node)


class _Turns(ast.NodeTransformer):
    """This writes `steps_1[1]` for the second turn's `steps_3`, and `steps_1` for a list of every turn's."""

    def __init__(self, family: tuple[str, ...]) -> None:
        self.family = family

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self.family:
            return node
        return expression(f"{self.family[0]}[{self.family.index(node.id)}]")

    def visit_List(self, node: ast.List) -> ast.AST:
        names, size = tuple(getattr(element, "id", "") for element in node.elts), len(self.family)
        if names == self.family:
            return expression(self.family[0])
        at = next((at for at in range(len(names)) if names[at : at + size] == self.family), None)
        self.generic_visit(node)
        if at is not None:
            node.elts[at : at + size] = [ast.Starred(expression(self.family[0]), ast.Load())]
        return node
