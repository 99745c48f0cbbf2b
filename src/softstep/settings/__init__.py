"""What a user can set, and how each value is read."""
