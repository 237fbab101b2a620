"""The pytest plugin and its syrupy extension. Nothing else imports pytest."""
