"""Studies: many fits, run in processes or on a cluster, and one report that compares them."""
