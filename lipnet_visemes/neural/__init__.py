"""Networks with CTC outputs, which decode through the same graphs as the HMMs."""
