"""A file's journey, batches, output names, and who runs them."""
