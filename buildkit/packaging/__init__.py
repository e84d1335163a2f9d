"""Makes a wheel portable and complete."""
