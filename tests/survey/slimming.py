"""Texts for the modules that stand in for heavy imports."""

# Its names can be imported, subclassed and used in annotations. A call raises, so that no sampler
# depends on a stand-in unnoticed.
STUB = """
def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*args, **kwargs):
        raise RuntimeError(f"{__name__}.{name} is a stub of the survey")

    return type(name, (), {"__new__": refuse})
"""
LOGGER = "from logging import getLogger as get_logger\n"


def emptied(*packages):
    """These packages and their parents, with nothing in `__init__.py`."""
    paths = [each.split(".") for each in packages]
    return {"/".join(path[:depth]): "" for path in paths for depth in range(1, len(path) + 1)}


def stubbed(*modules):
    return {each.replace(".", "/"): STUB for each in modules}


def lacking(*features):
    """Tests for optional features, such as `is_peft_available`, that all answer no."""
    return " = ".join(features) + " = lambda: False\n"
