"""From recordings to pilots. Training sees frames, steering and speed, never the true road."""
