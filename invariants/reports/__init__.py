"""This package holds a run as data, and the forms that it is shown in."""
