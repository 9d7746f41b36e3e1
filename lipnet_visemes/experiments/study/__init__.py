"""Bear and Harvey's study of whose visemes suit whom."""
