description: Two seconds of lost frames do not lift a trusted 60, on a road mapped as unlimited.
road:
  - {length_m: 900, type: motorway}
map: true
signs:
  - {at_m: 200, label: speed_limit_60}
faults:
  - {type: frame_loss, at_m: 500, duration_s: 2}
expect:
  - {from_m: 100, to_m: 150, cap: unlimited}
  - {from_m: 230, to_m: 499, limit: 60}
  - {from_m: 230, cap: 60}
  - {from_m: 450, max_relay: 60}
  - {from_m: 700, relay: 60}
