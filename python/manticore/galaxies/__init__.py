"""Galaxy counts as a term of the posterior: their laws, foregrounds and mocks."""
