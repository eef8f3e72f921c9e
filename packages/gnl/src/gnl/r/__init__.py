"""`gamlss` and `bamlss`, fitted in R on the design of NAMLSS."""
