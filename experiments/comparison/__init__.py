"""Every bonus, and none, on a small suite, with equal tuning."""
