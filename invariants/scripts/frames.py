"""Write the code around a script's calls, which ends in an AssertionError until the fault is mended."""

import ast
import textwrap

from .names import stem, used

NAMES = {"child", "ended", "error", "scenario", "where"}  # that the frames use
ONE_THREAD = ["import os", "os.environ['OMP_NUM_THREADS'] = '1'  # OpenMP's threads do not survive a fork"]
MOST_PRINTED, LONGEST_PRINTED = 6, 300  # values, and characters of each, so that they fit on a screen
_SUMMARIES = {"result", "n_lost", "n_repeats", "strays", "sizes"}
_NOT_PRINTED = {"sampler", "inner", "loader", "copied", "pass", "labels", "lengths", "weights", "group_of"}


def source(statements: list[ast.stmt]) -> str:
    """Give the statements as text, without the blank lines that unparsing puts before a function."""
    text = ast.unparse(ast.fix_missing_locations(ast.Module(statements, [])))
    return "\n".join(filter(None, text.split("\n")))


def _stored(node: ast.AST) -> set[str]:
    return {
        child.id for child in ast.walk(node) if isinstance(child, ast.Name) and type(child.ctx) is ast.Store
    }


def _variables(statements: list[ast.stmt]) -> set[str]:
    """Give the names that these statements assign, outside functions and comprehensions."""
    outer = (node for one in statements if type(one) is not ast.FunctionDef for node in ast.walk(one))
    values = (node for node in outer if isinstance(node, ast.Assign) and type(node.value) is not ast.Lambda)
    return {name for node in values for name in _stored(node.targets[0])}


def stands_alone(statement: ast.stmt, statements: list[ast.stmt]) -> bool:
    """Say whether a statement is a function that can stand at the top, where another interpreter finds it."""
    return isinstance(statement, ast.FunctionDef) and not used(statement) & _variables(statements)


def printing(statements: list[ast.stmt], is_long: bool) -> ast.stmt:
    """Print what the last statement compares. For a summary, that is also what it was made from."""
    names, variables = used(statements[-1]), _variables(statements)
    for statement in reversed(statements):
        stems = {stem(name) or name for name in _stored(statement) & names}
        if isinstance(statement, ast.Assign) and stems & _SUMMARIES:
            names |= used(statement.value)
    shown = sorted(name for name in names & variables if (stem(name) or name) not in _NOT_PRINTED)
    parts = [
        f"f'{{{name}=}}'" + (f"[:{LONGEST_PRINTED}]" if is_long else "") for name in shown[:MOST_PRINTED]
    ]
    test = vars(statements[-1])["test"]
    text = ", ".join(parts) or ast.unparse(test.left if isinstance(test, ast.Compare) else test)
    return ast.Expr(ast.Name(f"print({text})"))  # as text, since unparsing would expand `{name=}`


def assert_an_end(statements: list[ast.stmt], most: int, message: str) -> bool:
    """Add that the last pass has at most so many steps. False where the last statement reads no pass."""
    match statements[-1]:
        case ast.Assign([ast.Name(steps)], ast.Call(ast.Name("take"))):
            statements += ast.parse(f"count_1 = len({steps})\nassert count_1 <= {most}, {message!r}").body
            return True
    return False


def _indented(code: str) -> str:
    return textwrap.indent(code, "    ")


def repeated(code: str, times: int) -> str:
    return f"for _ in range({times}):  # it differs from run to run\n{_indented(code)}"


def only_as_main(code: str) -> str:
    """Guard the code, since a process that is spawned imports the script."""
    return f"if __name__ == '__main__':\n{_indented(code)}"


def unless_refused(code: str, with_any_error: bool) -> str:
    errors = "(ValueError, TypeError, RuntimeError)" if with_any_error else "ValueError"
    return f"""\
try:
{_indented(code)}
except {errors} as error:
    print('refused, which is a fix too:', error)"""


def unless_it_crashes(code: str, message: str, place: tuple[str, str] | None) -> str:
    """Assert that the code does not crash. `place` has the function and line that raised, if known."""
    is_refusal = "'raise' in where.line or 'assert' in where.line"
    if place is None:
        is_refusal = "where.name == '__init__'"
    elif "raise" in place[1] or "assert" in place[1]:
        is_refusal = f"({is_refusal}) and (where.name, where.line[:20]) != {place[0], place[1][:20]}"
    return f"""\
try:
{_indented(code)}
except BaseException as error:  # refusing this case with a raise or an assert is a fix too
    where = traceback.extract_tb(error.__traceback__)[-1]
    print(type(error).__name__, 'from', ascii(where.line))
    is_refusal = {is_refusal}
    assert is_refusal, {message!r}"""


def in_a_child(code: str, message: str, seconds: float, megabytes: int | None, has_workers: bool) -> str:
    """Run the code in a child process, since it hangs, ends its process or takes all the memory."""
    first = ["os.setpgrp()  # so that its workers end with it"] if has_workers else []
    if megabytes:
        first.append("in_use = int(open('/proc/self/statm').read().split()[5]) * resource.getpagesize()")
        first.append(f"resource.setrlimit(resource.RLIMIT_DATA, (in_use + {megabytes} * 2**20,) * 2)")
    scenario = "\n".join([*first, "with suppress(ValueError):  # refusing is a fix too", _indented(code)])
    # Making the event starts the process that frees shared memory, outside the group that is killed.
    context = "multiprocessing.get_context('spawn')" if has_workers else "multiprocessing"
    ending = (
        "with suppress(OSError):\n    os.killpg(child.pid, signal.SIGKILL)" if has_workers else "child.kill()"
    )
    return f"""\
def scenario():
{_indented(scenario)}
    ended.set()

ended = {context}.Event()
child = multiprocessing.get_context('fork').Process(target=scenario)
child.start()
child.join({seconds:g})
print('exit code:', child.exitcode)
{ending}
assert ended.is_set(), {message!r}"""
