"""What particular programs do with their arguments."""
