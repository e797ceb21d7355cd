description: While two roads fit equally, the lower one's limit contradicts a forged sign.
road:
  - {length_m: 300, type: town}
map: true
parallel_roads:
  - {offset_m: -8, limit: 100, type: rural}
sensors: {fix_error_m: 0.5}
signs:
  - {at_m: 80, label: speed_limit_50, shown_as: speed_limit_80}
faults:
  - {type: fix_jump, at_m: 0, offset_m: -4}
expect:
  - {from_m: 40, limit: 50, cap: 50}
