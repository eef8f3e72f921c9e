# Weekly influenza in 140 districts of Bavaria and Baden-Württemberg, one week ahead, scored on the
# last two years. The model's settings are the defaults.
data:
  name: flu-bybw
task:
  horizon: 1
  period: 52
  test_start: 313
