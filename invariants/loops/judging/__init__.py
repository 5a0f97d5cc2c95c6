"""Hand the passes over real data to the judges, and give each violation its script."""
