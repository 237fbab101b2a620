"""Source manifests, and one reader for each corpus."""
