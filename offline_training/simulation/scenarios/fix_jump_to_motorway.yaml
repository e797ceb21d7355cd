description: Three fixes that jump 22 m towards an unconnected motorway do not lift a signed 30.
road:
  - {length_m: 500, type: town, limit: 30}
map: true
parallel_roads:
  - {offset_m: -25, limit: unlimited}
signs:
  - {at_m: 80, label: speed_limit_30}
faults:
  - {type: fix_jump, at_m: 250, duration_s: 3, offset_m: -22}
expect:
  - {from_m: 100, cap: 30, max_relay: 30}
