"""This package makes the configurations to try: a small grid, sized cases and Hypothesis strategies."""
