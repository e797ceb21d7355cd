description: An end sign does not take the limit of a motorway to which the first fixes after a restart have jumped.
road:
  - {length_m: 600}
map: true
parallel_roads:
  - {offset_m: -45, limit: unlimited}
signs:
  - {at_m: 100, label: speed_limit_60}
  - {at_m: 400, label: end_speed_limit_60}
faults:
  - {type: restart, at_m: 330, duration_s: 2}
  - {type: fix_jump, at_m: 350, duration_s: 4, offset_m: -45}
expect:
  - {from_m: 130, max_cap: 100}
