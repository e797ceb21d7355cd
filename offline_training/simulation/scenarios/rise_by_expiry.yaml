description: After limit_expiry_m with a working camera, the map gives the limit again.
road:
  - {length_m: 1000}
map: true
signs:
  - {at_m: 150, label: speed_limit_60}
settings: {limit_expiry_m: 500}
expect:
  - {from_m: 180, to_m: 630, cap: 60}
  - {from_m: 700, limit: 100, cap: 100}
