"""What moved each parameter: decompositions, their summaries, and their text."""
