"""Drivers run something and record it. They hold no opinion."""
