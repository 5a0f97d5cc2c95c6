"""Make temporary files that hold the rows from 0 to n - 1, for a subject that reads files.

Each way to write them is kept as source, which a script holds too.
"""

_RECORDS = "[dict(id=row, text=str(row), label=row % 3, tokens=[10**6 + row] * 5) for row in rows]"
# By suffix, the statement that writes `rows` to `path`.
WRITERS = {
    "txt": "path.write_text(''.join(f'{row}\\n' for row in rows))",
    "jsonl": f"path.write_text(''.join(json.dumps(each) + '\\n' for each in {_RECORDS}))",
    "json": f"path.write_text(json.dumps({_RECORDS}))",
    "csv": "path.write_text('id,text,label\\n' + ''.join(f'{row},{row},{row % 3}\\n' for row in rows))",
    "npy": "np.save(path, rows)",
    "pt": "torch.save(torch.tensor(rows), path)",
    "pkl": "path.write_bytes(pickle.dumps(rows))",
    "tar": "with tarfile.open(path, 'w') as tar:\n"
    "            for row, info in ((row, tarfile.TarInfo(f'{row:07}.txt')) for row in rows):\n"
    "                info.size = 7\n"
    "                tar.addfile(info, io.BytesIO(b'%7d' % row))",
}
_DEFINITION = """\
@cache
def {suffix}_files(n, most=12, folders=[]):
    folders.append(folder := tempfile.TemporaryDirectory())
    count = min(n, most, 2 + n % 11)
    for at, rows in enumerate(each.tolist() for each in np.array_split(range(n), count)):
        path = Path(folder.name, f'shard-{{at:03}}.{suffix}')
        {writer}
    return tuple(sorted(map(str, Path(folder.name).iterdir())))"""
DEFINITIONS = {
    f"{suffix}_files": _DEFINITION.format(suffix=suffix, writer=writer) for suffix, writer in WRITERS.items()
}
