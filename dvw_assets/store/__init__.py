"""File layout, atomic writes, and the checks that stored files pass."""
