import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from markdown_it import MarkdownIt

from samplercheck.invariants.benchmarks import comparing, tables
from samplercheck.invariants.benchmarks.figures import Figure
from samplercheck.invariants.benchmarks.repository import Repository
from samplercheck.invariants.benchmarks.running import AsvRun, AsvRunner
from samplercheck.invariants.benchmarks.suite import Suite, Tree


def verdicts(output):
    rows = [line.split() for line in output.splitlines() if " toy.track_" in line]
    return {row[1].removeprefix("toy.track_"): row[0] for row in rows}


@pytest.mark.slow
def test_each_verdict(repository):
    names = ("over", "under", "smaller", "gone", "skipped", "revised")
    same = dict.fromkeys(
        [*(f"{each}_bytes" for each in names), "slower_seconds", "broken_seconds"], "return 1e6"
    )
    repository.toy_suite(**same, tiny_bytes="return 2000")
    repository.commit()
    repository.toy_suite(
        over_bytes="return 1_100_001",
        under_bytes="return 1_100_000",
        smaller_bytes="return 10",
        tiny_bytes="return 2400",
        revised_bytes="return 1e6",
        slower_seconds="return 9_000_000",
        broken_seconds="raise KeyError('the cause')",
        skipped_bytes="return float('nan')",
        new_bytes="return 9_000_000",
        new_and_broken_bytes="raise KeyError",
    )
    repository.edit("benchmarks/toy.py", 'revised_bytes.version = "1"', 'revised_bytes.version = "2"')
    status, output = repository.bench("compare", "HEAD", "--markdown=out/table.md")
    assert status == 1, output
    assert verdicts(output) == {
        "over_bytes": "REGRESSED",
        "broken_seconds": "FAILED",
        "new_and_broken_bytes": "FAILED",
        "gone_bytes": "MISSING",
        "skipped_bytes": "MISSING",
        "revised_bytes": "MISSING",
        "under_bytes": "ok",
        "tiny_bytes": "ok",
        "smaller_bytes": "better",
        "new_bytes": "new",
    }
    assert "KeyError: 'the cause' (benchmarks/toy.py, line " in output
    row = "| REGRESSED | `toy.track_over_bytes` |  | 1,000,000 B | 1,100,001 B | 1.10x |"
    assert row in (repository.folder / "out/table.md").read_text().splitlines()


@pytest.mark.slow
def test_a_suite_that_does_not_import_is_never_a_success(repository):
    repository.toy_suite(peak_bytes="return 1")
    repository.commit()
    repository.edit("benchmarks/toy.py", "def ", "def def ")
    repository.commit()
    status, output = repository.bench("compare", "HEAD~1", "HEAD")
    assert (status, verdicts(output)) == (1, {"peak_bytes": "MISSING"}), output
    status, output = repository.bench("compare", "HEAD")
    assert status == 2
    assert "no memory benchmark ran on HEAD" in output
    assert "SyntaxError: invalid syntax (benchmarks/toy.py, line 2)" in output


@pytest.mark.slow
def test_limits_are_the_users_and_a_slowdown_is_timed_again(repository, monkeypatch):
    monkeypatch.setattr(comparing, "TURNS", 2)
    repository.toy_suite(peak_bytes="return 100_000", pass_seconds="return 1")
    repository.commit()
    repository.toy_suite(peak_bytes="return 140_000", pass_seconds="return 1.3")
    status, output = repository.bench("compare", "HEAD", "--max-memory=50%", "--max-time=25%")
    assert (status, verdicts(output)) == (1, {"peak_bytes": "ok", "pass_seconds": "REGRESSED"}), output
    assert output.count("timing HEAD again") == output.count("timing working tree again") == 1


@pytest.mark.parametrize(
    ("base", "head", "verdict", "turns"),
    [
        ([1, 1], [2, 1], "ok", "bhhb"),
        ([1] * 7, [2] * 6 + [1], "ok", "bhhbbhhbbhhbbh"),
        ([1, 1, 1, 2, 2], [2] * 5, "ok", "bhhbbhhbbh"),
        ([0.5, 1, 1], [1, 1, 1], "ok", "bhhbbh"),
        ([1, 3, 1, 1, 1, 1, 1], [2] * 7, "REGRESSED", "bhhbbhhbbhhbbh"),
        ([0.001], [0.003], "ok", "bh"),
    ],
    ids=[
        "unlucky head",
        "long unlucky head",
        "noisy base",
        "lucky base",
        "unlucky base",
        "too short to matter",
    ],
)
def test_no_single_timing_decides(repository, monkeypatch, base, head, verdict, turns):
    repository.toy_suite()
    repository.commit()
    times, order = {"b": iter(base), "h": iter(head)}, []

    def measured(runner, tree, watch):
        order.append("b" if tree.commit else "h")
        return {"pass": Figure("pass", "", "seconds", "1", next(times[order[-1]]))}, AsvRun(True, "")

    monkeypatch.setattr(comparing, "_measured", measured)
    runner = AsvRunner(Suite.nearest(Repository(repository.folder), repository.folder))
    (change,) = comparing.compare(runner, "HEAD", None, {"seconds": 0.25}).changes
    assert (change.verdict, "".join(order)) == (verdict, turns)


@pytest.mark.slow
def test_an_interruption_leaves_no_change_file_or_process(repository, project, tmp_path, tmp_path_factory):
    mark = tmp_path / "started"
    waits = f"import signal; open({str(mark)!r}, 'w').close(); signal.pause()"
    repository.toy_suite(peak_bytes=waits)
    repository.commit()
    repository.write("uncommitted.py", "")
    before, scratch = repository.state(), tmp_path_factory.mktemp("t")  # short, for the sake of asv's socket
    project.variables["TMPDIR"] = str(scratch)
    with project.start("bench", "compare", "HEAD") as process:
        while not mark.exists():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.05)
        started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert len(started) == 3  # asv, its fork server and the benchmark
    _, alive = psutil.wait_procs(started, timeout=1)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert repository.state() == before
    assert list(scratch.iterdir()) == []


def test_a_commit_comes_with_its_submodules_and_what_the_build_made(repository, tmp_path):
    repository.write("vendored/module.py", "old")
    repository.git("-C", "vendored", "init", "--quiet")
    repository.git("-C", "vendored", "add", ".")
    repository.git("-C", "vendored", "commit", "--message=Start")
    repository.write(".gitignore", "_version.py\nscratch.py")
    for name in ("mylib/__init__.py", "mylib/_version.py", "scratch.py"):
        repository.write(name, "old")
    repository.commit()
    for name in ("mylib/__init__.py", "mylib/later.py", "vendored/module.py"):
        repository.write(name, "new")
    Repository(repository.folder).export("HEAD", out := tmp_path / "out")
    found = {str(path.relative_to(out)): path.read_text() for path in out.rglob("*.py")}
    assert found == dict.fromkeys(("mylib/__init__.py", "mylib/_version.py", "vendored/module.py"), "old")


def test_a_users_text_stays_text(tmp_path):
    text = "<b>a|b</b> `c` *d* [e](f)\x1b[2J\ng"
    change = comparing.Change("FAILED", Figure("name", text, "bytes", "1", None), 1, None)
    comparison = comparing.Comparison(
        Tree(text, tmp_path), Tree("head", tmp_path), {"bytes": 0.1}, [change], "<i>"
    )
    page = MarkdownIt().enable("table").render(tables.as_markdown(comparison))
    assert page.count(r"<code>&lt;b&gt;a|b&lt;/b&gt; `c` *d* [e](f)\x1b[2J\ng</code>") == 3
    assert page.count("<td") == 6
    assert "<i>" not in page
    assert "\x1b" not in tables.as_text(comparison)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "mian"], "mian is not a commit; did you mean 'main'?"),
        (["compare", "main", "HEAD~9"], "HEAD~9 is not a commit"),
        (["compare", "^main"], "^main is not a commit"),
        (["compare", "main", "--markdown=benchmarks"], "give the name of a file"),
        (["compare", "main", "--max-memroy=5%"], "did you mean '--max-memory'?"),
        (["compar", "main"], "did you mean 'compare'?"),
        (["site", "HEAD..HEAD"], "no commit in HEAD..HEAD"),
        (["site", "HEAD~9..HEAD"], "is not a range of commits"),
    ],
)
def test_a_mistake_is_status_2_with_advice(repository, arguments, message):
    repository.toy_suite(peak_bytes="return 1")
    repository.commit()
    status, output = repository.bench(*arguments)
    assert status == 2
    assert message in output


def test_a_change_in_compiled_code_is_refused_since_nothing_is_built(repository):
    repository.toy_suite(peak_bytes="return 1")
    for name, text in {".gitignore": "*.so", "lib/__init__.py": "", "lib/fast.so": "", "fast.c": "1"}.items():
        repository.write(name, text)
    repository.commit()
    repository.write("fast.c", "2")
    status, output = repository.bench("compare", "HEAD")
    assert (status, "fast.c has changed" in output) == (2, True), output


@pytest.mark.parametrize("name", ["init", "compare", "site"])
def test_help(repository, capsys, name):
    with pytest.raises(SystemExit, match="0"):
        repository.bench(name, "--help")
    assert f"usage: samplercheck bench {name}" in capsys.readouterr().out


@pytest.mark.parametrize("option", ["--max-memory=0.1", "--max-time=-5%", "--max-time=nan%", "--bench=("])
def test_a_bad_value_is_refused(repository, option):
    status, output = repository.bench("compare", "HEAD", option)
    assert status == 2
    assert repr(option.partition("=")[2]) in output


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (None, "samplercheck bench init"),
        ("{", "asv.conf.json cannot be read"),
        ("[]", "asv.conf.json cannot be read"),
        ('{"version": 1, "repo": ".", "pythonpath": "src"}', "pythonpath must be a list"),
        ('{"version": 1, "repo": ".", "benchmark_dir": "../away"}', "outside the repository"),
    ],
)
def test_a_missing_or_wrong_configuration(repository, config, message):
    if config:
        repository.write("asv.conf.json", config)
    status, output = repository.bench("compare", "HEAD")
    assert status == 2
    assert message in output


@pytest.mark.parametrize("arguments", [["compare", "HEAD~1"], ["site", "HEAD"]])
def test_a_shallow_clone_no_repository_and_no_asv(repository, tmp_path, monkeypatch, arguments):
    def advice():
        status, output = repository.bench(*arguments)
        assert status == 2
        return output

    repository.toy_suite(peak_bytes="return 1")
    repository.commit()
    repository.commit()
    subprocess.run(
        ["git", "clone", "-q", "--depth=1", repository.folder.as_uri(), tmp_path / "clone"], check=True
    )
    monkeypatch.chdir(tmp_path / "clone")
    assert "git fetch --unshallow" in advice()
    shutil.rmtree(".git")
    assert "git init" in advice()
    monkeypatch.setitem(sys.modules, "asv", None)
    assert "pip install asv" in advice()
