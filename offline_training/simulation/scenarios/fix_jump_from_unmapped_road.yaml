description: A jump of the fixes from a road without a limit does not give a motorway's as the first limit.
road:
  - {length_m: 500, map_limit: unknown}
map: true
parallel_roads:
  - {offset_m: -30, limit: unlimited}
sensors: {speed: false}
faults:
  - {type: fix_jump, at_m: 100, duration_s: 8, offset_m: -30}
expect:
  - {max_cap: 50}
