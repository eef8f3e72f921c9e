"""The graph stream: who a node listens to, and what it makes of them."""
