"""The bandit experiment."""
