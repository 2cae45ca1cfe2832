"""Runs the `manticore` command, for `python -m manticore`."""

from manticore.cli.app import main

main()
