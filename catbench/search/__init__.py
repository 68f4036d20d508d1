"""Which jobs to run next."""
