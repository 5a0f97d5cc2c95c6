"""These forms give a subject its rows as files, or its classes and sources as a dict."""

import re

from .role import Form

_PREFIX = r"(\w+_)?"
# `in_files` replaces SUFFIX, which selects a function such as `csv_files` that writes the rows.
AS_FILES = Form("list(SUFFIX_files({value}))", is_input=True)
AS_FILE = Form("SUFFIX_files({value}, 1)[0]", is_input=True)
AS_FOLDER = Form("os.path.dirname(SUFFIX_files({value})[0])", is_input=True)
AS_GLOB = Form("os.path.dirname(SUFFIX_files({value})[0]) + '/*'", is_input=True)
FILE_PATTERNS = {
    rf"{_PREFIX}((tar)?files|(file)?paths|shards|ur[li]s|(file|path|shard|url)_?(list|names))": AS_FILES,
    rf"{_PREFIX}(dir|directory|folder|root)(_path)?": AS_FOLDER,
    rf"{_PREFIX}(glob|file_pattern|shard_pattern)": AS_GLOB,
    rf"{_PREFIX}(file|path|filename|filepath|file_name|url)": AS_FILE,
}
# A path with one of these words in its name does not hold the rows, and the subject may write to it.
NOT_OF_ROWS = re.compile(
    r"out|cache|save|log|work|temp|tmp|checkpoint|ckpt|model|tokenizer|vocab|config|state|dest"
)
AS_GROUPS = Form(
    "(lambda y: {{k: np.flatnonzero(y == k).tolist() for k in np.unique(y).tolist()}})(np.array({value}))",
    is_input=True,
)
GROUPS_PATTERN = r"\w+_?(to|2)_?(indices|indexes|idxs?|rows)|(indices|indexes|idxs|rows)_(by|per|of)_\w+"
# For each file format, the signs in a subject's source that it reads that format. The surest come first.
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
    """List every file format, first those that the source hints at. It may read in other code."""
    return sorted(_HINTS, key=lambda suffix: not re.search(_HINTS[suffix], source))


def in_files(form: Form, suffix: str, as_paths: bool) -> Form:
    """Complete a form of files with their format. With `as_paths`, it gives Path objects and not strings."""
    template = form.template.replace("SUFFIX", suffix)
    if as_paths:
        template = f"list(map(Path, {template}))" if form is AS_FILES else f"Path({template})"
    return Form(template, is_input=True)


def by_name(form: Form) -> Form:
    """Turn a form with one value for each source of a mixture into a dict by the source's name."""
    return Form(f"dict(zip('abcdefgh', {form.template}))", is_input=True)
