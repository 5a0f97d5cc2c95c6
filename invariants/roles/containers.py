"""Rows, classes and sources in other containers than a list: in files, or in a dict."""

import re

from .role import Form

_OF = r"(\w+_)?"
AS_FILES = Form("list(SUFFIX_files({value}))", is_input=True)
AS_FILE = Form("SUFFIX_files({value}, 1)[0]", is_input=True)
AS_FOLDER = Form("os.path.dirname(SUFFIX_files({value})[0])", is_input=True)
AS_GLOB = Form("os.path.dirname(SUFFIX_files({value})[0]) + '/*'", is_input=True)
FILE_PATTERNS = {
    rf"{_OF}((tar)?files|(file)?paths|shards|ur[li]s|(file|path|shard|url)_?(list|names))": AS_FILES,
    rf"{_OF}(dir|directory|folder|root)(_path)?": AS_FOLDER,
    rf"{_OF}(glob|file_pattern|shard_pattern)": AS_GLOB,
    rf"{_OF}(file|path|filename|filepath|file_name|url)": AS_FILE,
}
# Such a parameter is not where the rows are, and may be written to.
NOT_OF_ROWS = re.compile(
    r"out|cache|save|log|work|temp|tmp|checkpoint|ckpt|model|tokenizer|vocab|config|state|dest"
)
AS_GROUPS = Form(
    "(lambda y: {{k: np.flatnonzero(y == k).tolist() for k in np.unique(y).tolist()}})(np.array({value}))",
    is_input=True,
)
GROUPS_PATTERN = r"\w+_?(to|2)_?(indices|indexes|idxs?|rows)|(indices|indexes|idxs|rows)_(by|per|of)_\w+"
# What the code of a subject says of the files that it reads, the most telling first.
_HINTS = {
    "tar": r"tarfile|webdataset|wds\.|\.tar\b",
    "csv": r"csv|header",
    "jsonl": r"jsonl|json\.loads|['\"]json['\"]",
    "json": r"json\.load\b",
    "npy": r"(np|numpy)\.load\b|\.npy",
    "pt": r"torch\.load|\.pth?\b",
    "pkl": r"pickle\.load|\.pkl",
    "txt": r"",
}


def is_of_files(form: Form) -> bool:
    return "_files(" in form.template


def suffixes_for(source: str) -> list[str]:
    """All of them, since the code that reads may lie elsewhere."""
    return sorted(_HINTS, key=lambda each: not re.search(_HINTS[each], source))


def in_files(form: Form, suffix: str, as_paths: bool) -> Form:
    template = form.template.replace("SUFFIX", suffix)
    if as_paths:
        template = f"list(map(Path, {template}))" if form is AS_FILES else f"Path({template})"
    return Form(template, is_input=True)


def by_name(form: Form) -> Form:
    """One value for each source of a mixture, under that source's name."""
    return Form(f"dict(zip('abcdefgh', {form.template}))", is_input=True)
