"""What any batch program needs. Nothing in this package knows about machine learning."""
