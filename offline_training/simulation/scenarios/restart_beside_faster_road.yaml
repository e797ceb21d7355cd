description: After a restart with displaced fixes, an end sign gives our road's limit and not a parallel one's.
road:
  - {length_m: 700}
map: true
parallel_roads:
  - {offset_m: -14, limit: unlimited}
sensors: {fix_error_m: 4}
signs:
  - {at_m: 100, label: speed_limit_60}
  - {at_m: 500, label: end_speed_limit_60}
faults:
  - {type: restart, at_m: 200, duration_s: 2}
  - {type: fix_jump, at_m: 200, duration_s: 5, offset_m: -14}
  - {type: fix_jump, at_m: 285, offset_m: -6}
expect:
  - {from_m: 130, to_m: 495, cap: 60}
  - {from_m: 550, cap: 100}
