"""Recorded lines call these functions, which work on live samplers and their passes."""
