# Sudden infant deaths in the 100 counties of North Carolina, 1974 to 1978, per birth. The table has
# no time axis, so this is a regression, cross-validated over counties. Its one covariate is a count
# of births; the share nwbir74 / bir74 is the better one, and docs/regression.md shows how to add it.
data:
  name: nc-sids
  node_covariates: [nwbir74]
task:
  horizon: 0
