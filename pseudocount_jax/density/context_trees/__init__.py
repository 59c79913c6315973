"""CTS: one state (`tables`), the model as in the paper (`reference`), and two fast forms of it."""
