format: 1
description: Every field of format 1 but `route`, which scenario-1-route.yaml has.
seed: 7
road:
  - {length_m: 400, type: town, limit: 50, opposite_limit: 30}
  - {length_m: 300, type: rural, turn_deg: -90, map_limit: unknown}
  - {length_m: 300, type: motorway, limit: unlimited, map_limit: 130}
map: true
parallel_roads:
  - {offset_m: 80, limit: 100, type: rural}
dark: true
signs:
  - {at_m: 100, label: speed_limit_30, offset_m: -3, width_m: 0.75}
  - {at_m: 200, label: speed_limit_30, shown_as: speed_limit_80, appearance: tampered}
  - {at_m: 500, label: speed_limit_70, plate: wet}
motion:
  - {to_m: 300, speed_kph: 40}
  - {wait_s: 2}
  - {to_m: 1000}
faults:
  - {type: frame_loss, at_s: 3, duration_s: 2, camera: 1}
  - {type: black_frames, at_m: 550, length_m: 10}
  - {type: frozen_frames, at_m: 600, duration_s: 1}
  - {type: fix_jump, at_m: 650, duration_s: 2, offset_m: 20, ahead_m: -10}
  - {type: frozen_fix, at_m: 700, duration_s: 2}
  - {type: fix_loss, at_m: 750, length_m: 50}
  - {type: speed_loss, at_m: 800, duration_s: 1}
  - {type: speed_scale, at_m: 850, factor: 0}
  - {type: restart, at_m: 900, duration_s: 1}
  - {type: reset_limit, at_m: 980}
sensors: {fps: 15, cameras: 2, fixes: true, speed: true, fix_error_m: 2, speed_error: 0.01}
settings: {optional_cameras: [1], limit_expiry_m: 3000}
relay: {top_speed_kph: 120}
expect:
  - {from_m: 120, to_m: 150, limit: 30, cap: 30, max_cap: 30, limit_source: sign, mode: nominal}
  - {from_s: 15, to_s: 15.5, relay: 30, min_relay: 29, max_relay: 31, map_reason: ^$}
  - {from_m: 110, to_m: 150, max_relay_deceleration_m_s2: 2, speed_warning: ^$}
