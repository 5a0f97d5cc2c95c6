"""This is the only code that touches a sampler. It does so by running lines of Python, which it keeps."""
