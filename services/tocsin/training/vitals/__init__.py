"""Training and evaluating the models of medical sensors."""
