"""Noise models, their measurement, and the transforms that make noise white."""
