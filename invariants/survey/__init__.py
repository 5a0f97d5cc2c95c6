"""The survey makes the first runs of a subject, which settle how it is built and what it promises."""
