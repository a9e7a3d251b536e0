"""The stages in order: split, generate, train, score."""
