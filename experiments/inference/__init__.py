"""Running a trained model. Imports no torch."""
