"""Write the lines of the ranks as one loop."""

import ast
from copy import deepcopy
from itertools import pairwise

from .names import assigned, expression, stem, substituted, used

Statements = list[ast.stmt]


def with_loops(statements: Statements, world_size: int) -> Statements:
    """Replace the statements that each rank runs in its turn by a loop over `rank`."""
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            statement.body = with_loops(statement.body, world_size)
    patterns = list(map(_pattern, statements))
    builds = [at for at, statement in enumerate(statements) if "sampler" in map(stem, assigned(statement))]
    # A turn builds one sampler, so it is as long as the gap between two builds.
    for build, following in pairwise(builds if world_size > 1 else ()):
        size = following - build
        for start in range(max(0, build - size + 1), build + 1):
            stop = start + size * world_size
            turns = [statements[at : at + size] for at in range(start, stop, size)]
            if patterns[start:stop] == patterns[start : start + size] * world_size and _are_ranks(turns):
                loop, rest = _loop(turns, statements[stop:])
                return [*statements[:start], *loop, *with_loops(rest, world_size)]
    return statements


def _leaves(statements: Statements) -> list[ast.Name | ast.Constant]:
    """Give the nodes that may differ from turn to turn: whole numbers, and numbered names."""
    return [
        node
        for statement in statements
        for node in ast.walk(statement)
        if (isinstance(node, ast.Name) and stem(node.id))
        or (isinstance(node, ast.Constant) and type(node.value) is int)
    ]


def _columns(turns: list[Statements]) -> list[tuple[object, ...]]:
    values = ([leaf.id if isinstance(leaf, ast.Name) else leaf.value for leaf in _leaves(t)] for t in turns)
    return list(zip(*values, strict=True))


def _pattern(statement: ast.stmt) -> str:
    for leaf in _leaves([blank := deepcopy(statement)]):
        vars(leaf).update({"id": stem(leaf.id)} if isinstance(leaf, ast.Name) else {"value": 0})
    return ast.dump(blank)


def _are_ranks(turns: list[Statements]) -> bool:
    """Say whether each turn is told its rank, numbers move evenly, and no turn uses another's names."""
    columns, own = _columns(turns), set(zip(*(assigned(*turn) for turn in turns), strict=False))
    if not {tuple(range(len(turns))), (len(turns),) * len(turns)} <= set(columns) or "rank" in used(
        *turns[0]
    ):
        return False
    if any(isinstance(statement, ast.FunctionDef | ast.For) for statement in turns[0]):
        return False
    return all(
        len({after - before for before, after in pairwise(column)}) == 1  # type: ignore[operator]
        if type(column[0]) is int
        else column in own or (len(set(column)) == 1 and all(column[0] not in names for names in own))
        for column in columns
    )


def _loop(turns: list[Statements], rest: Statements) -> tuple[Statements, Statements]:
    """Give the loop, and the statements after it, which now find what each turn made in a list."""
    body, formulas = turns[0], {}
    for leaf, (first, second, *_) in zip(_leaves(body), _columns(turns), strict=True):
        if type(first) is int and type(second) is int and first != second:
            step = "rank" if second - first == 1 else f"{second - first} * rank"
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
    loop = ast.parse("\n".join([*head, f"for rank in range({len(turns)}): ..."]))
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
        is_family = tuple(getattr(element, "id", "") for element in node.elts) == self.family
        return expression(self.family[0]) if is_family else self.generic_visit(node)
