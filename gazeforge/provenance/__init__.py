"""Canonical JSON, fingerprints, strict documents, pinned files and safe writes."""
