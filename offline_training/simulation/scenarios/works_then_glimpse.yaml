description: A glimpsed 40 after a trusted 60 lowers the cap, on a road mapped as unlimited.
road:
  - {length_m: 900, type: motorway}
map: true
signs:
  - {at_m: 200, label: speed_limit_60}
  - {at_m: 500, label: speed_limit_40, appearance: glimpsed}
expect:
  - {from_m: 100, to_m: 150, cap: unlimited}
  - {from_m: 230, to_m: 460, limit: 60, cap: 60}
  - {from_m: 230, max_cap: 60}
  - {from_m: 540, cap: 40}
