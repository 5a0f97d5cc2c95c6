"""Turn the lines that a probe recorded into a short script in plain Python. Nothing here runs them."""
