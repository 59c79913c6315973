"""What every part shares: checks, arithmetic, pytrees and settings."""
