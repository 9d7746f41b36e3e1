"""From overrides and keywords to settings, and from settings to objects. Only this and `cli` know Hydra."""
