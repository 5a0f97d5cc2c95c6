"""These clauses judge a recorded run, where nobody has said what the feed is meant to do.

Each answers with a finding only where the evidence shows a fault, and otherwise with an open question.
"""
