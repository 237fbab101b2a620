"""`python -m gazeforge` is the `gazeforge` command."""

from gazeforge.cli import main

main()
