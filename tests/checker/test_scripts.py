"""Scripts, from recorded lines that are written out here, and for subjects unlike the planted ones."""

import ast
import re

import pytest
from outcomes import results
from scripts import assert_short_and_plain, run_script

from samplercheck.invariants import check, run
from samplercheck.invariants.runtime import inputs, passes, streams
from samplercheck.invariants.scripts.definitions import definitions_for
from samplercheck.invariants.scripts.frames import source
from samplercheck.invariants.scripts.layout import laid_out
from samplercheck.invariants.scripts.loops import with_loops
from samplercheck.invariants.scripts.names import IMPORTS, used
from samplercheck.invariants.scripts.slicing import needed_lines
from samplercheck.invariants.scripts.spelling import Items, Speller


def of_rank(rank):
    name = f"sampler_{rank + 1}"
    return [
        f"seed_globals({7 + 1000 * rank})",
        f"{name} = Shard({rank}, 64)",
        f"length_{rank + 1} = length_of({name})",
        f"steps_{2 * rank + 1} = take(iter({name}))",
        f"{name}.set_epoch(1)",
        f"steps_{2 * rank + 2} = take(iter({name}))",
    ]


def test_only_the_calls_that_lead_to_the_assertion_stay():
    lines = [*of_rank(0), *of_rank(1), *of_rank(2)]
    seeding, building, _, first, told, second = of_rank(1)
    assert needed_lines([*lines, "assert steps_3"]) == [seeding, building, first, "assert steps_3"]
    assert needed_lines([*lines, "assert steps_4"])[:-1] == [seeding, building, first, told, second]


def test_a_call_on_another_pass_of_the_sampler_stays():
    lines = [
        "sampler_1 = S()",
        "pass_1 = iter(sampler_1)",
        "pass_2 = iter(sampler_1)",
        "steps_1 = take(pass_2)",
    ]
    lines += ["steps_2 = take(pass_1)", "assert steps_2"]
    assert needed_lines(lines) == lines


def test_ranks_become_a_loop():
    every = ", ".join(f"steps_{2 * rank + 2}" for rank in range(64))
    lines = [*(line for rank in range(64) for line in of_rank(rank)), f"assert steps_6 in [{every}]"]
    assert source(with_loops(ast.parse("\n".join(lines)).body, 64)).split("\n") == [
        "steps_2 = []",
        "for rank in range(64):",
        "    seed_globals(7 + 1000 * rank)",
        "    sampler_1 = Shard(rank, 64)",
        "    length_1 = length_of(sampler_1)",
        "    steps_1 = take(iter(sampler_1))",
        "    sampler_1.set_epoch(1)",
        "    steps_2.append(take(iter(sampler_1)))",
        "assert steps_2[2] in steps_2",
    ]


@pytest.mark.parametrize(
    "code",
    [
        "sampler_1 = S(0, 3, 1)\nsampler_2 = S(1, 3, 2)\nsampler_3 = S(2, 3, 4)",
        "sampler_1 = S(5, 3)\nsampler_2 = S(6, 3)\nsampler_3 = S(7, 3)",
        "sampler_2 = S(0, 3, sampler_1)\nsampler_3 = S(1, 3, sampler_2)\nsampler_4 = S(2, 3, sampler_3)",
        "sampler_1 = S(0, 3, 'a')\nsampler_2 = S(1, 3, 'b')\nsampler_3 = S(2, 3, 'c')",
    ],
)
def test_lines_that_only_look_alike_do_not(code):
    assert source(with_loops(ast.parse(code).body, 3)) == code


def test_a_script_that_is_folded_does_the_same():
    turns = "".join(f"if a{at}:\n    a{at + 1} = a{at} + 1\n" for at in range(14))
    body = (
        f"a0 = 1\n{turns}text = ['a, for b', {', '.join(map(str, range(60)))}]\nprint(a14, text)\nassert a14"
    )
    text = laid_out(["# title"], [], ["import os", "import sys"], [body])
    assert_short_and_plain(text)
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(f"import os\nimport sys\n{body}"))


@pytest.mark.parametrize(
    "expression",
    [
        "chances([1, 3])",
        "sources([2, 1, 3])",
        "[list(each := StandInStream([4, 5], is_split=True)), len(each)]",
        "[list(each := categorical([2, 0, 2])), list(each.categories)]",
        "[len(it := StandIn(7, seed=3)), take(iter(it)), take(iter(it)), it.set_epoch(1), take(iter(it))]",
        "[take(iter(StandIn(7, batch_size=2, drop_last=each))) for each in (False, True)]",
        "[each := StandInRows([1, 2], labels=[0, 1]), each.labels]",
        "take(iter([dict(id=np.arange(2)), dict(id=np.int64(3))]), read=read_field('id'))",
        "take(iter([[(0, 5), (1, 6)]]), read=read_field(1, of_each=True))",
        "take(iter([(1, 0), (0, [1, 2])]), read=read_sources([3, 2]))",
        "take(iter([[[0, 1], [2]]]), read=read_packs)",
        "take(iter([dict(requests=[slice(4, 6), slice(0, 1)], splits=[[2], [0, 1]])]), read=read_request)",
        "[take(iter(Afresh(lambda: iter(range(5)))), 2), take(iter([1]), 0)]",
        "[rows_of([0, [1, 2]]), batches_of([0, [1, 2]]), count_of([0, [1, 2]]), length_of(iter([]))]",
    ],
)
def test_a_plain_spelling_gives_what_the_runtime_does(expression):
    plain = ast.unparse(Speller(Items(), ()).visit(ast.parse(expression)))
    plain = "\n".join([*definitions_for(ast.parse(plain), set()).values(), f"result = {plain}"])
    exec(
        "\n".join([*(IMPORTS[each] for each in used(ast.parse(plain)) & IMPORTS.keys()), plain]), names := {}
    )
    assert names["result"] == eval(expression, vars(passes) | vars(inputs) | vars(streams))


SUBJECTS = """
import os, random
import torch.distributed as dist
from samplercheck.invariants import subject

IS_MENDED = "MENDED" in os.environ

def share(n, rank, world_size, faulty):
    rows = list(range(n + -n % world_size))[rank::world_size]
    return [row % n for row in rows][(rank == faulty and not IS_MENDED):]

@subject(params={"world_size": [48]})
def many_ranks(n, rank, world_size):
    return share(n, rank, world_size, 40)

def from_environment(n):
    return share(n, int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), 2)

def from_group(n):
    return share(n, dist.get_rank(), dist.get_world_size(), 2)

class Rewinds:
    '''It is its own iterator, and `iter()` starts it again.'''
    def __init__(self, n): self.n, self.at, self.loaded = n, 0, 0
    def __iter__(self):
        self.at, self.loaded = self.loaded, 0
        return self
    def __next__(self):
        if self.at == self.n: raise StopIteration
        self.at += 1
        return self.at - 1
    def state_dict(self): return self.loaded or self.at
    def load_state_dict(self, state): self.loaded = state if IS_MENDED else state // 2

class KeepsEpoch:
    def __init__(self, sampler): self.sampler = sampler
    def __iter__(self): return iter(self.sampler)
    def set_epoch(self, epoch):
        if IS_MENDED: self.sampler.set_epoch(epoch)

def endless(n):
    yield from range(n)
    while n == 3 and not IS_MENDED: yield 0

def exits(n, rank, world_size):
    if rank == 2 and not IS_MENDED: os._exit(0)
    return share(n, rank, world_size, None)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "invariant"),
    [
        ("many_ranks", "coverage"),
        ("from_environment", "equal-steps"),
        ("from_group", "equal-steps"),
        ("Rewinds", "resume"),
        ("KeepsEpoch", "epochs"),
        ("endless", "completes"),
        ("exits", "completes"),
    ],
)
def test_a_script_is_short_and_shows_the_fault(project, name, invariant):
    project.write("unseen.py", SUBJECTS)
    script = results(run(f"unseen.py:{name}", only=invariant))[invariant].reproducer
    assert_short_and_plain(script)
    on_fault, on_mended = run_script(script, "unseen"), run_script(script, "unseen", MENDED="1")
    assert on_fault.is_assertion, on_fault.output + script
    assert (on_mended.status, "refused" in on_mended.output) == (0, False), on_mended.output + script


def test_factories_that_share_a_name_keep_their_own_scripts(project):
    for module, first in (("one", 1), ("other", 2)):
        project.write(f"{module}.py", f"def rows(n):\n    return range({first}, n)")
    for target in ("one:rows", "other:rows", "one:rows"):
        project.samplercheck("check", target, "--only=coverage")
    scripts = {path.name: path.read_text() for path in (project.folder / ".samplercheck").glob("*.py")}
    assert scripts.keys() == {"rows-coverage.py", "rows-coverage-2.py"}
    assert "from one import" in scripts["rows-coverage.py"]
    assert "from other import" in scripts["rows-coverage-2.py"]


def test_so_do_those_whose_whole_names_are_alike(project):
    def losing(first):
        return lambda n: range(first, n) if n > first else range(n)

    shown = []
    for factories in ([losing(1), losing(2)], [losing(3)]):
        with pytest.raises(AssertionError) as failure:
            check(*factories, only="coverage")
        shown += re.findall(r"reproduce +python (.*)", str(failure.value))
    assert len(set(shown)) == len(shown) == 3
