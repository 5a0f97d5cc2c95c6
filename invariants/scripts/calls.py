"""Find what recorded lines call, from their syntax."""

import ast

from .names import used


class Calls:
    def __init__(self, lines: list[str]) -> None:
        code = ast.parse("\n".join(lines) or "pass")
        nodes = list(ast.walk(code))
        guards = [node for node in nodes if isinstance(node, ast.Call) and "may_refuse" in used(node.func)]
        # Of variables, functions, attributes and keywords.
        self.names = {getattr(node, key, None) for node in nodes for key in ("id", "attr", "arg")}
        self.variables = used(code)
        self.last_names = used(code.body[-1])  # of the last statement alone
        self.has_functions = any(isinstance(node, ast.FunctionDef) for node in nodes)
        self.may_refuse = bool(guards) or "refusal" in self.names
        self.may_refuse_with_any_error = any("Exception" in used(*guard.args) for guard in guards)
        self.starts_workers = bool(self.names & {"num_workers", "in_workers"})
        self.starts_interpreters = bool(self.names & {"on_ranks", "in_interpreter"})
