description: An 80 that applies only when wet does not lift a 60.
road:
  - {length_m: 600}
signs:
  - {at_m: 100, label: speed_limit_60}
  - {at_m: 350, label: speed_limit_80, plate: wet}
expect:
  - {from_m: 140, cap: 60, relay: 60}
  - {from_m: 390, limit: 80}
