"""From a path to a picture and back, with a module for each family of formats."""
