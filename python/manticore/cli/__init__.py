"""The `manticore` command. It parses arguments, calls the library, and prints.

Each command imports what it uses when it runs, so that `--help` answers at once.
"""
