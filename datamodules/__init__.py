"""How files become batches."""
