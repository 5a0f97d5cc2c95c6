"""Configurations to try: a small grid, sized cases, Hypothesis strategies, and saved cases."""
