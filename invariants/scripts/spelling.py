"""Spell in plain Python each call that a recorded line makes to the checker's runtime."""

import ast
from dataclasses import dataclass
from typing import Literal

from ..runtime.launchers import exporting
from .names import expression, stem, used

ANY_ROWS = "np.asarray({}).tolist()"  # a row or a batch, whatever holds it


@dataclass(frozen=True)
class Items:
    """This says what is known of the items that the lines take. The defaults suit items of any kind."""

    steps: Literal["rows", "batches", "requests", "unknown"] = "unknown"
    copied: str = ANY_ROWS  # makes a step of an item that later items cannot change
    described: str = "repr({})"  # for an item that is only compared
    is_read: bool = True
    has_length: bool = False
    may_restart: bool = False  # `iter()` of an open pass may start it again
    most: int | None = None  # where a pass is cut off


_ONE_LINERS = {
    "SimulatedStatefulLoader": "StatefulDataLoader({0}, batch_size=None, num_workers={2})",
    "categorical": "pd.Categorical({0}, range(max({0}) + 1)).rename_categories('class {{:04}}'.format)",
    "attributes": "[getattr({0}, name, None) for name in dir({0})]",
    "series": "pd.Series({0})",
    "chances": "(np.array({0}) / sum({0})).tolist()",
    "sources": "[list(range(stop - size, stop)) for size, stop in zip({0}, np.cumsum({0}))]",
}
_LENGTHS = {"length_of": "len({0})", "n_batches_of": "{0}.n_batches({1})"}
_OF_STEPS = {
    "rows": {"rows_of": "{0}", "batches_of": "[[row] for row in {0}]"},
    "batches": {"rows_of": "[row for batch in {0} for row in batch]", "batches_of": "{0}"},
    "requests": {
        "rows_of": "[row for step in {0} for batch in step['batches'] for row in batch]",
        "batches_of": "[batch for step in {0} for batch in step['batches']]",
        "count_of": "sum(len(step['batches']) for step in {0})",
    },
    "unknown": {
        "rows_of": "[row for step in {0} for row in np.ravel(step).tolist()]",
        "batches_of": "[np.ravel(step).tolist() for step in {0}]",
    },
}


def unguarded(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Remove the guard for a refusal from each line, since a script has one around all of them."""
    module = _Unguarding().visit(ast.Module(statements, []))
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.With):
            node.body = _with_passes_inline(node.body)
    return list(module.body)


class _Unguarding(ast.NodeTransformer):
    def visit_With(self, node: ast.With) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.body if "may_refuse" in used(node.items[0]) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if getattr(node.func, "id", "") == "take":
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "refusal"]
        return self.generic_visit(node)


def _with_passes_inline(statements: list[ast.stmt]) -> list[ast.stmt]:
    kept: list[ast.stmt] = []
    for at, statement in enumerate(statements):
        match kept[-1:], statement:
            case (
                [ast.Assign([ast.Name(name)], opening)],
                ast.Assign(value=ast.Call(ast.Name("take"), [ast.Name(taken)] as arguments)),
            ) if name == taken and stem(name) == "pass" and name not in used(*statements[at + 1 :]):
                arguments[0], kept[-1] = opening, statement
            case _:
                kept.append(statement)
    return kept


class Speller(ast.NodeTransformer):
    def __init__(self, items: Items, variables: tuple[str, ...]) -> None:
        """Make a speller. `variables` are those of the environment that tell the subject its rank."""
        self.items, self.variables = items, variables or ("RANK", "LOCAL_RANK", "WORLD_SIZE")
        self.templates = _ONE_LINERS | {"count_of": "len({0})", "frozen": items.described}
        self.templates["by_index"] = f"[{items.described.format('{0}[at]')} for at in range(len({{0}}))]"
        self.templates |= _OF_STEPS[items.steps] | (_LENGTHS if items.has_length else {})

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "id", "")
        if name == "take":
            keywords = {str(keyword.arg): keyword.value for keyword in node.keywords}
            return expression(self._taking(*node.args, **keywords))
        if name == "export_rank":
            rank, world_size = map(ast.unparse, node.args)
            line = exporting(self.variables, int(rank) if rank.isdigit() else rank, int(world_size))
            return expression(line)
        if name == "swap_modules":
            packages = dict.fromkeys(module.partition(".")[0] for module in ast.literal_eval(node.args[0]))
            names = f"list(sys.modules) if name.split('.')[0] in {tuple(packages)!r}"
            return expression(f"[sys.modules.pop(name) for name in {names}]")
        node.keywords = [one for one in node.keywords if not ast.unparse(one).startswith("**unread(")]
        self.generic_visit(node)
        if name not in self.templates:
            return node
        arguments = (*node.args, *(keyword.value for keyword in node.keywords))
        return expression(self.templates[name].format(*(f"({ast.unparse(one)})" for one in arguments)))

    def _taking(self, opened: ast.expr, count: ast.expr | None = None, read: ast.expr | None = None) -> str:
        """Spell the reading of a pass. That is never `list(sampler)`, which would also ask for its length."""
        most = ast.unparse(count) if count else self.items.most
        if most == "0":
            return "[]"
        match opened:
            case ast.Call(ast.Name("iter"), [iterable]):
                items = ast.unparse(iterable)
            case ast.Name(name) if self.items.may_restart:
                items = f"map(next, repeat({name}))"
            case _:
                items = f"({ast.unparse(self.visit(opened))})"
        return f"[{self._step(read)} for item in {items if most is None else f'islice({items}, {most})'}]"

    def _step(self, read: ast.expr | None) -> str:
        """Give the expression that makes a step of `item`, as this reader does."""
        match read:
            case ast.Call(ast.Name("scribbling"), [reader]):
                return f"({self._step(reader)}, scribble(item))[0]"
            case _ if not self.items.is_read:
                return "item"
            case None | ast.Name("read_rows"):
                return self.items.copied.format("item")
            case ast.Call(ast.Name("read_numerals"), keys):
                way = "".join(f"[{ast.unparse(key)}]" for key in keys)
                return f"np.asarray(item{way}).astype(int).tolist()"
            case ast.Name("read_packs"):
                return "[int(row) for pack in item for row in pack]"
            case ast.Name("frozen"):
                return self.items.described.format("item")
            case ast.Name("keep"):
                return f"(item, {self.items.described.format('item')})"
            case ast.Call(ast.Name("read_with")):
                return ANY_ROWS.format("list(promised_rows(item))")
            case ast.Call(ast.Name("read_field" | "read_sources" as name), [argument], of_each):
                one, given = "each" if of_each else "item", ast.unparse(argument)
                of_source = f"np.add(sum({given}[: {one}[0]]), {one}[1]).tolist()"
                step = ANY_ROWS.format(f"{one}[{given}]") if name == "read_field" else of_source
                return f"[{step} for each in item]" if of_each else step
        return f"{ast.unparse(read)}(item)"
