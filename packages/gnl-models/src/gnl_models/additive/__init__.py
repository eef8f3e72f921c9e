"""NAMLSS and GraphNAMLSS: tables of shapes, plus a graph term."""
