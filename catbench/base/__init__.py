"""What everything shares: errors, options, metrics and result types."""
