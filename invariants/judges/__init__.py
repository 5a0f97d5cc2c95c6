"""A judge is a pure function of a trace and a contract. It builds nothing, and reads no name."""
