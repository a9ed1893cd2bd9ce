# What --data changes in the preset claims, which then also starts from small.
sweep:
  seeds: [0, 1, 2, 3, 4]
