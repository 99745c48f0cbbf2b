"""What would a crawler of a known design leave in the junkyard's log? Worked out on a simulated clock."""
