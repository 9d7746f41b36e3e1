"""Lip landmarks, steadied mouth crops and the active appearance model."""
