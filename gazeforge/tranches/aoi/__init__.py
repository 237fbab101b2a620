"""Tranches of AOI trackers: the videos of a lab, or an audited VISUS source."""
