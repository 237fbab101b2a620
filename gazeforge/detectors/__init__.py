"""Event detectors, and the interface that each of them meets."""
