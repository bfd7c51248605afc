"""Finding secrets and personal data, and masking them."""
