description: Road works hold beyond a way that starts at their sign and is wrongly mapped with their number.
road:
  - {length_m: 200}
  - {length_m: 200, map_limit: 60}
  - {length_m: 500}
map: true
signs:
  - {at_m: 205, label: speed_limit_60}
  - {at_m: 700, label: end_speed_limit_60}
expect:
  - {from_m: 230, to_m: 695, cap: 60}
  - {from_m: 750, limit: 100, cap: 100}
