"""Fitting a script's lines to the page."""

import ast
import io
import tokenize
from collections import defaultdict

WIDTH, MOST_LINES = 110, 25
_COMPOUND = (
    "def ",
    "class ",
    "if ",
    "elif ",
    "else:",
    "for ",
    "while ",
    "with ",
    "try:",
    "except",
    "finally:",
)


def laid_out(title: list[str], opening: list[str], imports: list[str], sections: list[str]) -> str:
    """As roomy as `MOST_LINES` allows. Blank lines go first, and at last short statements share a line."""
    bodies = [_folded_lines(each.split("\n")) for each in sections if each]
    lines = [*title, *opening, *_merged(imports), *(line for body in bodies for line in ["", *body])]
    if len(lines) > MOST_LINES:
        lines = [
            *title,
            *opening,
            *_merged(imports, on_few_lines=True),
            *(line for body in bodies for line in body),
        ]
    if len(lines) > MOST_LINES and title[1:]:
        lines[: len(title)] = [f"{title[0][: WIDTH - 4]} ..."]
    for kept_apart in (("print(", "assert "), ("assert ",)):
        at = 0
        while len(lines) > MOST_LINES and at + 1 < len(lines):
            if joined := _joined(lines, at, kept_apart):
                lines[at : at + 2] = [joined]
                at = max(0, at - 1)  # it may now be all of a block
            else:
                at += 1
    if len(lines) == MOST_LINES + 1 and title:
        del lines[0]  # the assertion has the message too
    return "\n".join(lines) + "\n"


def _merged(imports: list[str], on_few_lines: bool = False) -> list[str]:
    names = defaultdict(list)
    for line in sorted(set(imports), key=lambda each: (each.startswith("from"), each)):
        start, _, name = line.rpartition("import ")
        names[start if start or on_few_lines else name].append(name)
    lines = [
        f"{start if start.startswith('from ') else ''}import {', '.join(all)}" for start, all in names.items()
    ]
    return lines if max(map(len, lines), default=0) <= WIDTH or not on_few_lines else _merged(imports)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_whole(line: str) -> bool:
    """It is a simple statement, and neither a comment nor a part of a folded line."""
    try:
        return bool(ast.parse(text := line.strip()).body) and not text.startswith(_COMPOUND)
    except SyntaxError:
        return False


def _joined(lines: list[str], at: int, kept_apart: tuple[str, ...]) -> str | None:
    line, following, after = [*lines[at : at + 3], ""][:3]
    if "#" in line or not _is_whole(following) or following.lstrip().startswith(kept_apart):
        return None
    if line.lstrip().startswith(_COMPOUND) and line.endswith(":") and _depth(after) <= _depth(line):
        joined = f"{line} {following.lstrip()}"
    elif _is_whole(line) and _depth(line) == _depth(following) and _depth(line) % 4 == 0:
        joined = f"{line}; {following.lstrip()}"
    else:
        return None
    return joined if len(joined) <= WIDTH else None


def _folded_lines(lines: list[str]) -> list[str]:
    folded = []
    for line in lines:
        try:
            folded += _folded(_with_short_message(line)) if line[WIDTH:] else [line]
        except (SyntaxError, tokenize.TokenError):  # it is a part of a docstring
            folded.append(line)
    return folded


def _with_short_message(line: str) -> str:
    """The title has an assertion's message too."""
    match ast.parse(line.strip()).body if line.lstrip().startswith("assert ") else []:
        case [ast.Assert(test, ast.Constant(str(message)))]:
            start = f"{line[: _depth(line)]}assert {ast.unparse(test)}"
            endings = (f", {message[:size] + '...'!r}" for size in range(WIDTH, 15, -1))
            return start + next((each for each in endings if len(start + each) <= WIDTH), "")
    return line


def _folded(line: str) -> list[str]:
    """Broken inside brackets. Data that would fill the page, such as a pinned state, stays on its line."""
    breaks, depth = dict[int, int](), 0  # each place, with the brackets that are open there
    for token in tokenize.generate_tokens(io.StringIO(line.lstrip()).readline) if line[WIDTH:] else ():
        depth += (token.string in tuple("([{")) - (token.string in tuple(")]}"))
        if depth and token.string == ",":
            breaks[_depth(line) + token.end[1]] = depth
        elif depth and token.string in ("for", "if", "and", "or"):
            breaks[_depth(line) + token.start[1]] = depth
    parts, start, indent = list[str](), 0, ""
    while len(indent) + len(line) - start > WIDTH:
        if not (fitting := [each for each in breaks if start < each <= start + WIDTH - len(indent)]):
            break
        late = [each for each in fitting if each > start + WIDTH // 2] or fitting[-1:]
        stop = min(reversed(late), key=breaks.__getitem__)
        parts.append(indent + (line[start:stop].strip() if start else line[:stop].rstrip()))
        start, indent = stop, " " * (_depth(line) + 6)
    return [*parts, indent + line[start:].lstrip()] if 0 < len(parts) < 6 else [line]
