description: A drive whose fixes lie nearer to a parallel motorway does not take its limit.
road:
  - {length_m: 400, type: town}
map: true
parallel_roads:
  - {offset_m: -14, limit: unlimited}
sensors: {fix_error_m: 3}
faults:
  - {type: fix_jump, at_m: 0, duration_s: 4, offset_m: -10}
expect:
  - {max_cap: 50}
  - {from_m: 300, limit: 50}
