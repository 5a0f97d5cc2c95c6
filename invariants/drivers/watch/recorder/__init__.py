"""What runs inside the watched processes. It records, and holds no opinion.

It must never change or break the run, so it draws from no generator and calls no user code that it can avoid.
It may run in another environment than samplercheck's, so it imports only numpy and the standard library.
"""
