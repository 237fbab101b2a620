"""Recordings, labels, clocks, geometry and resampling."""
