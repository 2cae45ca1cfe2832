"""Other people's files: tables of objects, and exports for their codes."""
