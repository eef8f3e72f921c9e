# Accuracy first. The terms still sum exactly, but the graph term also sees the node's own state,
# so it no longer reads as what the neighbours add.
data:
  name: metr-la
task:
  horizon: 3
  val_start: 2012-05-23 07:00
  test_start: 2012-06-04 04:25
  test_end: 2012-06-27 23:10
model:
  family: johnson_su
  stream:
    access: self
    width: 128
training:
  members: 4
  steps: 2600
