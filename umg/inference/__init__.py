"""Using a trained model: predictions, explanations, the viewer and export."""
