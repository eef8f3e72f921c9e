"""Trips, single or counted, as pickups per zone and a directed graph."""
