"""What `track` does: one job for each recording, resumed if it was stopped, here or on a cluster."""
