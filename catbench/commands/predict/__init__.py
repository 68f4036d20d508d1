"""`predict`: apply a saved model to new rows."""
