"""An audit's findings. Their scripts load the same files, and run the same passes again."""

import textwrap
from dataclasses import dataclass

from ...roles.values import Loaded, source
from ...search.messages import Finding
from ..probe.probe import Probe
from ..probe.setup import Setup
from .ranks import Problem, judgements
from .run import Run


@dataclass(frozen=True)
class Scripts:
    run: Run
    setup: Setup

    def lines(self, epoch: int, rank: int | None) -> list[str]:
        """They leave a rank's `length` and `steps`, or else the `passes` and `rows` of all."""
        probe, case = self.run.probe(self.setup, is_sketch=True), self.run.case
        body = probe.sketch()
        body.rank = body.record.new_name("rank")
        sampler = body.build()
        sampler.validate()
        for each in range(epoch + 1):
            sampler.set_epoch(each)
            length, opened = sampler.length(), sampler.open()
            steps = opened.take(-(-case.n // case.world_size) if probe.promises.length == "endless" else None)
        calls = textwrap.indent("\n".join([*body.record.lines, f"return {length}, {steps}"]), "    ")
        lines = [*probe.record.lines, f"def run_rank({body.rank}):\n{calls}"]
        if rank is not None:
            return [*lines, f"length, steps = run_rank({rank})"]
        return [
            *lines,
            f"passes = [run_rank(rank)[1] for rank in range({case.world_size})]",
            "rows = [row for steps in passes for row in rows_of(steps)]",
        ]

    def finding(self, invariant: str, message: str, epoch: int, rank: int | None, *ending: str) -> Finding:
        where = f"on rank {rank}, " if rank is not None and self.run.case.world_size > 1 else ""
        message = (f"in epoch {epoch}, " if epoch else "") + where + message
        lines = [*self.lines(epoch, rank), *ending[:-1], f"assert {ending[-1]}, {message!r}"]
        return Finding(invariant, invariant, message, self.run.case.config, lines)

    def written(self, role: str) -> str:
        held = self.run.case.config.given.get(self.run.case.binding.keys.get(role, role))
        return f"np.asarray({held}).tolist()" if isinstance(held, Loaded) else source(held)

    @property
    def allowed(self) -> str:
        case = self.run.case
        ranges = f"{{row for part in {case.ranges} for row in part}}" if case.mask or case.masks else ""
        return (
            f"set({self.written('indices')})"
            if case.indices is not None
            else ranges or f"set(range({case.n}))"
        )

    def of_problem(self, rank: int, problem: Problem) -> Finding:
        _, judgement, arguments = judgements(self.run)[problem.judgement]
        case, probe = self.run.case, Probe(self.setup, self.run.case)
        spelled = {id(case.lengths): self.written("lengths"), id(case.labels): self.written("labels")}
        spelled |= {
            id(probe.promises.batches): "promised_batches",
            id(case): probe._written(case),
            id(None): "None",
        }
        written = ", ".join(spelled.get(id(each)) or source(each) for each in arguments)
        condition = f"not {judgement.__name__}(steps, {written})"
        if problem.judgement == "rows":
            condition = f"set(rows_of(steps)) <= {self.allowed}"
        return self.finding(problem.invariant, problem.message, problem.epoch, rank, condition)
