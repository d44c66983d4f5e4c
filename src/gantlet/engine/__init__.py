"""The one training loop. It knows no method's name."""
