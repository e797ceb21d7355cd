description: The operator's reset ends a lower sign.
road:
  - {length_m: 700}
map: true
signs:
  - {at_m: 150, label: speed_limit_40}
faults:
  - {type: reset_limit, at_m: 400}
expect:
  - {from_m: 180, to_m: 399, cap: 40}
  - {from_m: 450, limit: 100, cap: 100}
