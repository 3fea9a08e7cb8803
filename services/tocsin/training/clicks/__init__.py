"""Training and evaluating the `click` model."""
