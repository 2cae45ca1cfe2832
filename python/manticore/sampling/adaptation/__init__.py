"""What a warm-up learns: step sizes, and coordinates in which the posterior is isotropic."""
