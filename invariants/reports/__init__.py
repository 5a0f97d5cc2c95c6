"""A run as data, and the forms that it is shown in."""
