"""Pure functions of a trace and a contract. They build nothing, and read no name."""
