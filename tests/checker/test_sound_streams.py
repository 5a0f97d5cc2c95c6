"""Correct streams that a naive check flags. They stand apart from the other designs, which need no torch."""

import pytest
from outcomes import failed, results
from torch.utils.data import IterableDataset, get_worker_info

from samplercheck.invariants import CannotCheck, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


class OwnWorkersShare:
    """No IterableDataset, with its position in its state."""

    def __init__(self, n):
        self.n, self.start, self.done = n, 0, 0

    def __iter__(self):
        self.done, self.start = self.start, 0
        return self.walk()

    def walk(self):
        info = get_worker_info()
        for row in (range(info.id, self.n, info.num_workers) if info else range(self.n))[self.done :]:
            self.done += 1
            yield row

    def get_state(self):
        return self.done

    def set_state(self, done):
        self.start = self.done = done


class SavedInWorkers(OwnWorkersShare):
    state_dict, load_state_dict = OwnWorkersShare.get_state, OwnWorkersShare.set_state


class ForgetsInWorkers(SavedInWorkers):
    def state_dict(self):
        return 0 if get_worker_info() else self.done


def test_a_stream_is_resumed_in_workers_only_where_a_loader_would_save_it():
    for sound, has_note in ((OwnWorkersShare, True), (SavedInWorkers, False)):
        report = run(sound, only="resume")
        assert results(report)["resume"].status == "passed", report
        assert any("without workers" in each for each in report.subjects[0].notes) == has_note
    assert failed(run(ForgetsInWorkers, only="resume"))


class PacksTokens(IterableDataset):
    def __init__(self, docs):
        self.docs = docs

    def __iter__(self):
        info = get_worker_info()
        own = self.docs[info.id :: info.num_workers] if info else self.docs
        tokens = [token for doc in own for token in doc]
        return (tokens[at : at + 8] for at in range(0, len(tokens), 8))


def test_packed_tokens_are_not_taken_for_rows_until_they_are_numbered():
    def numbered(n):
        return PacksTokens([range(at, min(n, at + 3)) for at in range(0, n, 3)])

    with pytest.raises(CannotCheck, match="such as packed tokens"):
        run(PacksTokens, only="coverage")
    assert results(run(numbered, only="coverage"))["coverage"].status == "passed"
