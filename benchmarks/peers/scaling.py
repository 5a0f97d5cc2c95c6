"""How soon ElasticSampler gives an index in a huge dataset, beside itself in a small one."""

from ..suite.samplers import ElasticStart

MOST_TIMES_AS_LONG = 3


def scaling_table() -> str:
    suite = ElasticStart()
    few, many = suite.params
    lines = [
        f"| ElasticSampler | ms at {few:,} rows | ms at {many:,} rows | times as long |",
        "| --- | ---: | ---: | --- |",
    ]
    for name, seconds in (
        ("first index", suite.track_first_index_seconds),
        ("resume late in the epoch", suite.track_late_resume_seconds),
    ):
        small, huge = seconds(few), seconds(many)
        verdict = f"target at most {MOST_TIMES_AS_LONG}{', MISSED' * (huge / small > MOST_TIMES_AS_LONG)}"
        lines.append(f"| {name} | {small * 1e3:.3f} | {huge * 1e3:.3f} | {huge / small:.2f} ({verdict}) |")
    return "\n".join(lines)
