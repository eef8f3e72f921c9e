"""Boosted trees, with messages along the graph and embeddings of it."""
