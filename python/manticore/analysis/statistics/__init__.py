"""Statistics of fields and of ensembles of them."""
