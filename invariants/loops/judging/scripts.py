"""Write the lines of a finding's script, which run the same passes again and compare them."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from ...probe.protocols import LOADER, offering_epoch
from ...runtime.launchers import launcher_variables
from ...scripts.calls import Calls
from ...trace.generators import generators_of
from ..pipeline import Layout, Pipeline
from ..restarts import Resumption, Saver
from ..rows.columns import Column
from ..rows.identity import Identity
from ..rows.reads import INDEX

_ALONE = asdict(Layout())
_READ_TO_ITS_END = "for _ in {}:\n    pass"
STEPS_OF_A_LONG_PASS = 200  # that a script reads, where the check did not load the whole pass either
DISTINCT_STATES = 0.9  # of the batches; a cloned generator leaves half as many, or fewer
_GLOBAL_STATES = {
    "random": "random.getstate()",
    "numpy.random": "pickle.dumps(np.random.get_state())",
    "torch": "torch.get_rng_state().numpy().tobytes()",
}


def _plain(column: Column) -> str:
    """Give source for a column's values, in a form that compares by content."""
    if column.kind == "text":
        return column.source
    if column.kind == "number":
        return f"np.asarray({column.source}).tolist()"
    if column.padding is not None:
        return f"[tuple(v for v in np.ravel(x).tolist() if v != {column.padding}) for x in {column.source}]"
    return (
        f"[np.asarray(x).tobytes() for x in {column.source}]"
        if column.kind == "array"
        else f"map(pickle.dumps, {column.source})"
    )


def _block(head: str, lines: Sequence[str]) -> str:
    return f"{head}\n" + textwrap.indent("\n".join(lines), "    ")


def checking_again(pipeline: Pipeline, invariant: str, message: str) -> list[str]:
    """Give lines that run the checker, for a comparison that only it can repeat, such as with a pin."""
    return [
        "from samplercheck.invariants import run",
        f"report = run({pipeline.binding.reference}, only={invariant!r})",
        f"assert not report.exit_status, {message!r}",
    ]


@dataclass(frozen=True)
class Script:
    pipeline: Pipeline
    layout: Layout
    beginning: Sequence[str]
    identity: Identity | None = None

    @property
    def _by_index(self) -> bool:
        return bool(self.identity and INDEX in self.identity.columns)

    @property
    def _inner(self) -> str:
        return f"loader{self.pipeline.inner_loader or ''}"

    @property
    def rows(self) -> str:
        """Give the source for the rows of `batch`."""
        if not self.identity or not self.pipeline.columns:
            return "None"
        base, columns = self.identity.baseline, self.identity.columns
        if self._by_index:
            return "np.ravel(batch).tolist()"
        if not columns:
            return f"[None] * len({self.pipeline.columns[0].source})"
        telling = [
            at for at in columns if base.is_telling(at) and base.distinct(at) == base.distinct(*columns)
        ]
        parts = [_plain(base.columns[at]) for at in telling[:1] or columns]
        return f"list(zip({', '.join(parts)}))" if parts[1:] else f"list({parts[0]})"

    def _starting(self) -> list[str]:
        lines, pipeline = self.pipeline.starting(), self.pipeline
        if pipeline.asks_for_rank or pipeline.binding.learned.environment:
            lines.insert(0, self._exporting())
        return ["join_group(rank, world_size)", *lines] if pipeline.joins_group else lines

    def _exporting(self) -> str:
        """Give the line that sets torchrun's variables, and other ranks and counts that it reads."""
        per_node = int(launcher_variables(0, self.layout.world_size)["LOCAL_WORLD_SIZE"])
        local = "rank" if per_node == self.layout.world_size else f"rank % {per_node}"
        meanings, example = {"7": "rank", "3": local, "8": "world_size"}, launcher_variables(7, 8)
        names = dict.fromkeys(["RANK", "LOCAL_RANK", "WORLD_SIZE", *self.pipeline.variables])
        values = (f"{name}=str({meanings[example[name]]})" for name in names if example[name] in meanings)
        return f"os.environ.update({', '.join(values)})"

    def _beginning(self) -> list[str]:
        """Give the lines that begin an epoch.

        Those that the baseline's loader lacks are left out of epoch 0.
        """
        usual = self.identity.baseline.first.beginning if self.identity else self.beginning
        lines = [line if line in usual else f"if epoch: {line}" for line in self.beginning]
        if not self._by_index:
            return lines
        indices = f"getattr({self._inner}.dataset, 'indices', range(len({self._inner}.dataset)))"
        return [
            *(line for line in lines if ".dataset" not in line),
            f"vars({self._inner}).update(dataset={indices}, collate_fn=list)  # indices for rows",
        ]

    def _function(self, first: str, body: list[str]) -> list[str]:
        defaults, names = {"rank": 0, **_ALONE, "epoch": 0}, Calls(body).variables
        parameters = [first, *(f"{key}={value}" for key, value in defaults.items() if key in names)]
        loading = [f"{value!r} = {value.source}" for value in self.pipeline.loaded]
        return [*loading, _block(f"def run({', '.join(parameters)}):", body)]

    def defining_run(self, rows: str = "", more: Sequence[str] = (), is_cut: bool = False) -> list[str]:
        """Give lines that define `run(epochs)`, which returns the steps of the last of those epochs."""
        is_cut |= bool(self.identity and self.identity.baseline.first.ending == "cut")
        batches = f"islice(loader, {STEPS_OF_A_LONG_PASS})" if is_cut else "loader"
        steps = f"steps = [{rows or self.rows} for batch in {batches}]"
        loop = _block("for epoch in range(epochs):", [*self._beginning(), *more, steps])
        return self._function("epochs", [*self._starting(), loop, "return steps"])

    def call(self, first: int | str, rank: int | str = 0, layout: Layout | None = None) -> str:
        """Give a call of `run`, with each value of the layout that it takes, unless that is the default."""
        values, names = (
            {"rank": rank, **asdict(layout or self.layout)},
            Calls([*self._starting(), *self.beginning]).variables,
        )
        changed = [
            f"{key}={value}" for key, value in values.items() if key in names and value != _ALONE.get(key, 0)
        ]
        return f"run({', '.join([str(first), *changed])})"

    def coverage(self, alone: Layout, epoch: int, most: tuple[int, int], message: str) -> list[str]:
        assert self.identity
        rows, base, column = "", self.identity.baseline, self.identity.tokens
        if column is not None:
            kept = f" if v not in {base.padding_tokens(column)}" if base.padding_tokens(column) else ""
            rows = f"[v for x in {base.columns[column].source} for v in np.ravel(x).tolist(){kept}]"
        ranks = f"for rank in range({self.layout.world_size}) for step in {self.call(epoch + 1, 'rank')}"
        return [
            *self.defining_run(rows),
            f"due = Counter(row for step in {self.call(base.whole.epoch + 1, layout=alone)} for row in step)",
            f"got = Counter(row {ranks} for row in step)",
            "lost, repeated = (due - got).total(), (got - due).total()",
            f"assert lost <= {most[0]} and repeated <= {most[1]}, {message!r}",
        ]

    def reach(self, epoch: int, n_due: int, most: tuple[int, int], message: str) -> list[str]:
        """Give lines that compare one rank's indices with the size of its dataset."""
        return [
            *self.defining_run(),
            f"rows = [row for step in {self.call(epoch + 1)} for row in step]",
            f"lost, repeated = {n_due} - len(set(rows)), len(rows) - len(set(rows))",
            f"assert lost <= {most[0]} and repeated <= {most[1]}, {message!r}",
        ]

    def copies(self, n_copies: int, message: str) -> list[str]:
        return [
            *self.defining_run(),
            f"copies = max(Counter(row for step in {self.call(1)} for row in step).values())",
            f"assert copies < {max(2, n_copies // 2)}, {message!r}",
        ]

    def _offering_epoch(self) -> list[str]:
        """Give lines that offer the epoch to the parts that have no `set_epoch`, which a fix may add."""
        told = [line for line in self.beginning if line.endswith(".set_epoch(epoch)")]
        if self.pipeline.binding.promises.next_epoch or "loader.set_epoch(epoch)" in told:
            return []
        ways = [".dataset"] if told else LOADER.epoch_owners
        return [] if any(".dataset" in line for line in told) else [offering_epoch("loader", ways, "epoch")]

    def epochs(self, one: int, other: int, message: str) -> list[str]:
        condition = f"{self.call(one + 1)} != {self.call(other + 1)}"
        return [*self.defining_run(more=self._offering_epoch()), f"assert {condition}, {message!r}"]

    def asserting(self, condition: str, message: str, rows: str = "") -> list[str]:
        return [*self.defining_run(rows), f"assert {condition}, {message!r}"]

    def draws(self, generator: str, n_epochs: int, is_cut: bool, message: str) -> list[str]:
        """Give lines that replace each batch by the state of its generator, and assert that those differ.

        A fix may remove the generator, or draw from another, so only a state that has moved counts.
        """
        found = f"generators_of(dataset=dataset, collate_fn=collate_fn)[{generator!r}].generator"
        states = _GLOBAL_STATES | self.pipeline.generators
        state = states.get(generator, f"state_of({found}).fingerprint")
        state = re.sub(r"\bdataset\b(?![=.\w]*['=])", f"{self._inner}.dataset", state)
        reading = _block("with suppress(AttributeError, LookupError):", [f"return hash({state})"])
        noting = [
            *self._offering_epoch(),
            f"if not epoch: collate_fn = {self._inner}.collate_fn",
            _block("def state_after(rows):", ["collate_fn(rows)", reading]),
            f"{self._inner}.collate_fn = state_after",
        ]
        pairs = f"before, state in zip(steps, steps[{max(1, self.layout.num_workers)}:])"
        runs = f"for rank in range({self.layout.world_size}) for epochs in range(1, {n_epochs + 1})"
        return [
            *[f"from {generators_of.__module__} import generators_of, state_of"] * (generator not in states),
            *self.defining_run("batch", noting, is_cut),
            f"passes = [{self.call('epochs', 'rank')} {runs}]",
            f"states = [state for steps in passes for {pairs} if state != before]",
            "n_batches, n_states = len(states), len(set(states))",
            f"assert n_states >= {DISTINCT_STATES} * n_batches, {message!r}",
        ]

    def restart(
        self, restart: Resumption, saver: Saver, rank: int, is_next: bool, is_exact: bool, message: str
    ) -> list[str]:
        """Give lines that save and resume. `is_next` says that the epoch after the resumed one is wrong."""
        epoch, is_after = restart.saved.epoch, restart.moment == "after the end"
        read = f"[{self.rows} for batch in islice(batches, {restart.saved.steps + 1})]"
        body = [*self._starting(), _block("def begin(epoch):", ["nonlocal loader", *self._beginning()])]
        load, save = f"{saver.owner}.{saver.load}(state)", f"deepcopy({saver.owner}.{saver.save}())"
        opening = ["batches = iter(loader)", f"if state is not None: {load}"]
        if epoch or is_after:
            body.append(_block("if state is None:", ["begin(0)", _READ_TO_ITS_END.format("loader")]))
        if is_after:
            body += [f"state = {save} if state is None else {load}", "begin(1)", "batches = iter(loader)"]
        else:
            body += [
                "seed_globals(7)",
                f"begin({epoch})",
                *(opening if saver.owner == "batches" else opening[::-1]),
            ]
            body += [
                _block("if steps:", [_READ_TO_ITS_END.format("islice(batches, steps)"), f"state = {save}"])
            ]
        if is_next and not is_after:
            body += [_READ_TO_ITS_END.format("batches"), f"begin({epoch + 1})", "batches = iter(loader)"]
        lines = self._function("state, steps", [*body, f"return state, {read}"])
        first = restart.step - (restart.moment == "twice")
        lines.append(f"state, due = {self.call(f'None, {first}', rank)}")
        if restart.moment == "twice":
            lines.append(f"state, due = {self.call('state, 1', rank)}[0], due[1:]")
        lines.append(f"got = {self.call('state, 0', rank)}[1]")
        condition = "got == due" if is_exact else "len(got) == len(due)"
        return [*lines, f"assert {condition}, {message!r}"]
