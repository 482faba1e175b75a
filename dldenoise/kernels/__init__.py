"""What every compiled kernel stands on: compilation, vector registers and threads."""
