"""What a trace changes in the process for its own ends, and always puts back."""
