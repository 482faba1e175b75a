"""Pursuits, dictionary updates and the learning loop. Signals and atoms are rows of matrices."""
