"""Handing the passes over real data to the judges, and giving each violation its script."""
