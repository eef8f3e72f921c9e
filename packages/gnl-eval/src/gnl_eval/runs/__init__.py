"""Run and study folders: what they hold, and writing them whole or not at all."""
