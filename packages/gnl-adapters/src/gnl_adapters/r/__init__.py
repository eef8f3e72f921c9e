"""The R packages gamlss and bamlss, run in a subprocess through files."""
