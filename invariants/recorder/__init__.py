"""This runs inside the watched processes. It stores what it observes, and holds no opinion.

It must never change or break the run:

- It calls no code of the user's that the run would not have called, and so draws no random number.
- It keeps no view of the user's memory, and changes no flag on it.
- Its memory follows the rows that were read, never the size of a dataset.
- It never waits for an accelerator in a step, and `torch.compile` never sees it.
- What it cannot read costs that evidence alone.

It may run in another environment than samplercheck's, so it imports only numpy and the standard library.
"""
