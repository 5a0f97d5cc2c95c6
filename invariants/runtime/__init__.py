"""Functions that recorded lines may call.

A reproducer carries the source of those it uses, so they share one namespace, and import only
each other, the standard library, numpy and scipy, and torch or pandas where the subject needs them.
"""
