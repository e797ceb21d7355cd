description: A limit at road works holds through a series of faults, and its end sign lifts it.
road:
  - {length_m: 2000, type: motorway, limit: 120}
map: true
signs:
  - {at_m: 200, label: speed_limit_60}
  - {at_m: 1100, label: speed_limit_120, appearance: doubtful}
  - {at_m: 1700, label: end_speed_limit_60}
faults:
  - {type: black_frames, at_m: 300, duration_s: 4}
  - {type: fix_loss, at_m: 450, length_m: 200}
  - {type: frozen_frames, at_m: 700, duration_s: 4}
  - {type: restart, at_m: 900, duration_s: 4}
  - {type: fix_jump, at_m: 1200, duration_s: 3, offset_m: 40}
expect:
  - {from_m: 230, to_m: 1698, cap: 60}
  - {from_m: 1760, limit: 120, cap: 120, relay: 120}
