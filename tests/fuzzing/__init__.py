"""Generated inputs for every parser, and wrong arguments for every kernel: `make fuzz`."""
