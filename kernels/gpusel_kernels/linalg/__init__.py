"""Dense linear algebra on a worker's workspace."""
