description: Ten seconds of black frames stop the vehicle and make the limit unknown.
road:
  - {length_m: 800}
signs:
  - {at_m: 100, label: speed_limit_70}
  - {at_m: 400, label: speed_limit_50}
motion:
  - {to_m: 800, speed_kph: 72}
faults:
  - {type: black_frames, at_s: 15, duration_s: 10}
expect:
  - {from_s: 7, to_s: 14.9, limit: 70, mode: nominal}
  - {from_s: 17.5, to_s: 24.9, mode: minimal_risk, relay: 0}
  - {from_s: 17.5, limit: unknown, cap: 70}
