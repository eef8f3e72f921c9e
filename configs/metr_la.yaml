# The defaults on METR-LA, 15 minutes ahead, scored on the literature's test cells.
data:
  name: metr-la
task:
  horizon: 3
  val_start: 2012-05-23 07:00
  test_start: 2012-06-04 04:25
  test_end: 2012-06-27 23:10
