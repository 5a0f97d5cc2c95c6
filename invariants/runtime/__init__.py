"""Functions that recorded lines call, and others that work on live samplers and their passes."""
