"""Tell the rows of real data apart, by the columns of a batch and a baseline to compare them with."""
