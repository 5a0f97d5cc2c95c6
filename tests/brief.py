"""A brief search, for tests of anything but how far the search reaches. As a program, it is the command."""

from dataclasses import replace

from samplercheck.invariants.cli import main
from samplercheck.invariants.search.worker import ladder, search

RUN_STAGES = search.run_stages


def shorten(assign=setattr):
    """A quarter of the small cases and of those in real workers, and none larger than an ordinary run's."""

    def shortened(trials, group, plan):
        counts = {
            name: getattr(plan, name) for name in ("small", "generated", "drawn", "n_in_workers", "n_real")
        }
        RUN_STAGES(trials, group, replace(plan, **{name: -(-n // 4) for name, n in counts.items()}))

    assign(search, "run_stages", shortened)
    assign(ladder, "climb", lambda *_: None)


if __name__ == "__main__":
    shorten()
    main()
