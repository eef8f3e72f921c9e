"""Graph terms that are uncertain, in their weights or in their edges."""
