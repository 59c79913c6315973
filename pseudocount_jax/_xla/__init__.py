"""The shapes that XLA forces on us, kept apart so that the formulas read as in their papers."""
