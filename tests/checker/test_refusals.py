"""A sampler may say no to a case, but green means that it ran, and a crash is no refusal."""

import sys

import pytest
from cache import Pin, installed
from outcomes import failed, results

from samplercheck.invariants import CannotCheck, run
from samplercheck.invariants.subjects.signature import parameters_of

pytestmark = pytest.mark.slow


def refuses_real_data(n, batch_size):
    assert n <= batch_size, "the dataset is smaller than a batch"
    return [list(range(n))]


def refuses_the_last_rank(n, rank, world_size):
    if world_size > 1 and rank == world_size - 1:
        raise ValueError("invalid rank")
    return range(n)


def crashes_on_real_data(n):
    return range(n // (n < 500))


@pytest.mark.parametrize(
    ("sampler", "cause"),
    [
        (refuses_real_data, "refuses every case of an ordinary size"),
        (
            refuses_the_last_rank,
            "refuses every case with several ranks, most often with: ValueError: invalid",
        ),
        (crashes_on_real_data, "since it fails completes: ZeroDivisionError"),
    ],
)
def test_a_sampler_that_no_real_run_could_use_is_not_green(sampler, cause):
    with pytest.raises(CannotCheck, match=cause):
        run(sampler, only="reproducible", jobs=1)


def test_a_limit_that_is_declared_is_no_error():
    report = run(refuses_the_last_rank, only="reproducible", assume=lambda case: case.world_size == 1)
    assert report.exit_status == 0, report


def raising(error, where):
    class Rows:
        def __init__(self, n):
            self.n = n

        def __iter__(self):
            if where(self.n):
                raise error
            yield from range(self.n)

    return Rows


@pytest.mark.parametrize(
    ("error", "where", "smallest"),
    [
        (RuntimeError, lambda n: n >= 3, {"n": 3}),
        (RuntimeError, lambda n: n % 2, {"n": 1}),
        (RuntimeError, lambda n: n < 3, None),
        (ValueError, lambda n: n % 2, None),
    ],
    ids=["from three rows up", "on a remainder", "on too little data", "of an argument"],
)
def test_an_error_at_the_start_of_a_pass(error, where, smallest):
    report = run(raising(error, where), only="completes", jobs=1)
    result = results(report)["completes"]
    assert (report.exit_status, result.case) == (1 if smallest else 0, smallest), report
    assert result.severity == "fault" if smallest else result.refused


MODELS = """
from pydantic import BaseModel, Field

class Config(BaseModel):
    batch_size: int = Field(4, ge=2)

class Batches(BaseModel):
    n: int
    config: Config

    def __iter__(self):
        rows, size = list(range(self.n - 1)), self.config.batch_size
        return (rows[at : at + size] for at in rows[::size])
"""


def test_a_pydantic_model_is_bound_by_its_fields_and_its_constraints_refuse(project, monkeypatch):
    light = ("pydantic_core==2.41.5", "annotated-types==0.7.0", "typing-inspection==0.4.2")
    monkeypatch.syspath_prepend(installed(Pin("pydantic==2.12.5", light)))
    project.write("models.py", MODELS)
    report = run("models.py", only="completes,coverage", jobs=1)
    assert list(failed(report)) == ["coverage"], report
    assert any("ValidationError" in each for each in report.subjects[0].refusals)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")
def test_an_annotation_may_name_what_is_not_imported():
    exec("def rows(dataset: Sized | None, n: int): ...", names := {})
    assert [each.name for each in parameters_of(names["rows"])] == ["dataset", "n"]
