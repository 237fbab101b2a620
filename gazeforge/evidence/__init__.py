"""Snapshots and what follows from them: results, states, claims, diffs and reports."""
