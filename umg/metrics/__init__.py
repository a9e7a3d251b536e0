"""Error rates, their intervals and score files. Nothing here formats or draws."""
