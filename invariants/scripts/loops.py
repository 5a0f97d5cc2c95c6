"""Writing lines that repeat, as those of the ranks do, as one loop."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from itertools import pairwise

from .names import assigned, expression, stem, substituted, used

Block = list[ast.stmt]
LONGEST_TURN = 40  # statements


def with_loops(statements: Block, taken: set[str]) -> Block:
    """`taken` holds the names that a loop's variable may not have."""
    for each in statements:
        if isinstance(each, ast.FunctionDef):
            each.body = with_loops(each.body, taken | {one.arg for one in each.args.args})
    runs = (each for each in _runs(statements) if len(each[1]) > 2 or _is_of_ranks(each[1]))
    start, turns = max(runs, key=lambda each: (len(each[1]) - 1) * len(each[1][0]), default=(0, []))
    if not turns:
        return statements
    names = ["rank"] if _is_of_ranks(turns) else []
    names += ["epoch"] if "set_epoch" in ast.unparse(ast.Module(turns[0], [])) else []
    variable = next(each for each in (*names, "turn", "turn_") if each not in taken)
    loop, rest = _loop(turns, variable, statements[start + len(turns) * len(turns[0]) :])
    return [*with_loops([*statements[:start], *loop, *rest], taken)]


def _is_of_ranks(turns: list[Block]) -> bool:
    """Each turn builds one sampler, one number counts the turns from 0, and another is their number."""
    count, builds = len(turns), list(map(stem, assigned(*turns[0]))).count("sampler")
    return builds == 1 and {tuple(range(count)), (count,) * count} <= set(_columns(turns))


def _leaves(statements: Block) -> list[ast.Name | ast.Constant]:
    """What may differ from turn to turn: whole numbers, and numbered names."""
    return [
        each
        for statement in statements
        for each in ast.walk(statement)
        if (isinstance(each, ast.Name) and stem(each.id))
        or (isinstance(each, ast.Constant) and type(each.value) is int)
    ]


def _columns(turns: list[Block]) -> list[tuple[object, ...]]:
    values = ([each.id if isinstance(each, ast.Name) else each.value for each in _leaves(t)] for t in turns)
    return list(zip(*values, strict=True))


def _pattern(statement: ast.stmt) -> str:
    for leaf in _leaves([blank := deepcopy(statement)]):
        vars(leaf).update({"id": stem(leaf.id)} if isinstance(leaf, ast.Name) else {"value": 0})
    return ast.dump(blank)


def _runs(statements: Block) -> Iterator[tuple[int, list[Block]]]:
    """Each place from which some statements repeat, with the turns that a loop could make of them."""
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
    """In a loop the next turn would close it, which matters unless each turn has its own sampler."""
    names, text = assigned(*turn), ast.unparse(ast.Module(turn, []))
    passes = [] if "sampler" in map(stem, names) else [each for each in names if stem(each) == "pass"]
    endings = ("take({})", "take({}, read", "del {}", "{}.close()")
    return any(all(ending.format(each) not in text for ending in endings) for each in passes)


def _is_regular(turns: list[Block]) -> bool:
    """Numbers move by even steps, and a name that changes is one that its own turn assigns."""
    if any(isinstance(each, ast.FunctionDef | ast.For) for each in turns[0]) or _leaves_a_pass_open(turns[0]):
        return False
    own = set(zip(*(assigned(*turn) for turn in turns), strict=False))
    return all(
        len({after - before for before, after in pairwise(column)}) == 1  # type: ignore[operator]
        if type(column[0]) is int
        else column in own or (len(set(column)) == 1 and all(column[0] not in each for each in own))
        for column in _columns(turns)
    )


def _loop(turns: list[Block], variable: str, rest: Block) -> tuple[Block, Block]:
    """The loop, and the statements after it, which find what each turn made in a list."""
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
        at = next(at for at, each in enumerate(body) if name in assigned(each))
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
    """`steps_1[1]` for the second turn's `steps_3`, and `steps_1` for a list of every turn's."""

    def __init__(self, family: tuple[str, ...]) -> None:
        self.family = family

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self.family:
            return node
        return expression(f"{self.family[0]}[{self.family.index(node.id)}]")

    def visit_List(self, node: ast.List) -> ast.AST:
        names, size = tuple(getattr(each, "id", "") for each in node.elts), len(self.family)
        if names == self.family:
            return expression(self.family[0])
        at = next((at for at in range(len(names)) if names[at : at + size] == self.family), None)
        self.generic_visit(node)
        if at is not None:
            node.elts[at : at + size] = [ast.Starred(expression(self.family[0]), ast.Load())]
        return node
