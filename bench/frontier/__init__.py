"""What the `frontier` benchmark is made of."""
