"""From the log of an A/B test to a decision."""
