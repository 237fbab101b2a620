"""Protocols, and what each kind of tranche runs."""
