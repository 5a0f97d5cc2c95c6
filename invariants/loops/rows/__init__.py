"""What tells the rows of real data apart: the columns of a batch, and a baseline to compare them with."""
