"""Lay a script out on the page: its title, its imports, and its sections with long lines folded."""

import ast
import io
import tokenize

from .names import merged_imports

WIDTH = 110
MOST_FOLDS = 5  # a line that needs more is data, such as a pinned state, and would fill the page
SHORTEST_MESSAGE = 15  # characters of an assertion's message that are still worth showing


def laid_out(title: list[str], opening: list[str], imports: list[str], sections: list[str]) -> str:
    """Give the script's text. The lines of `opening` must run before any import."""
    lines = [*title, *opening, *merged_imports(sorted(set(imports)))]
    for section in filter(None, sections):
        lines += ["", *(part for line in section.split("\n") for part in _fitted(line))]
    return "\n".join(lines) + "\n"


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _fitted(line: str) -> list[str]:
    try:
        return _folded(_with_short_message(line)) if len(line) > WIDTH else [line]
    except (SyntaxError, tokenize.TokenError):  # it is a part of a docstring
        return [line]


def _with_short_message(line: str) -> str:
    """Cut an assertion's message to the width of the page, since the title has it too."""
    match ast.parse(line.strip()).body if line.lstrip().startswith("assert ") else []:
        case [ast.Assert(test, ast.Constant(str(message)))]:
            start = f"{line[: _depth(line)]}assert {ast.unparse(test)}"
            endings = (f", {message[:size] + '...'!r}" for size in range(WIDTH, SHORTEST_MESSAGE, -1))
            return start + next((ending for ending in endings if len(start + ending) <= WIDTH), "")
    return line


def _folded(line: str) -> list[str]:
    """Break a line inside its brackets, as far out as it allows."""
    breaks, depth = dict[int, int](), 0  # each place, with the brackets that are open there
    for token in tokenize.generate_tokens(io.StringIO(line.lstrip()).readline):
        depth += (token.string in tuple("([{")) - (token.string in tuple(")]}"))
        if depth and token.string == ",":
            breaks[_depth(line) + token.end[1]] = depth
        elif depth and token.string in ("for", "if", "and", "or"):
            breaks[_depth(line) + token.start[1]] = depth
    parts, start, indent = list[str](), 0, ""
    while len(indent) + len(line) - start > WIDTH:
        if not (fitting := [place for place in breaks if start < place <= start + WIDTH - len(indent)]):
            break
        late = [place for place in fitting if place > start + WIDTH // 2] or fitting[-1:]
        stop = min(reversed(late), key=breaks.__getitem__)
        parts.append(indent + (line[start:stop].strip() if start else line[:stop].rstrip()))
        start, indent = stop, " " * (_depth(line) + 8)
    return [*parts, indent + line[start:].lstrip()] if 0 < len(parts) <= MOST_FOLDS else [line]
