"""Running a Lightning Trainer: hardware, the fast path, checkpoints and signals."""
