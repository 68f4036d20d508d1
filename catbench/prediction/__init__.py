"""Use a saved model on new rows: predict, evaluate and write a submission."""
