"""From a corpus to training data: pronunciations, screening, labels and copies."""
