"""Statistics of samples and fields. Nothing here draws or writes."""
