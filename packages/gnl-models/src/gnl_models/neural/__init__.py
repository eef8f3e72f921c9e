"""What all trained models share: their inputs, links, budget and trainer."""
