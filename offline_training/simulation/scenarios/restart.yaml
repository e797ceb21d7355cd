description: After a respawn the relay sends 0 until a frame is answered, and the cap is kept.
road:
  - {length_m: 600}
map: true
signs:
  - {at_m: 150, label: speed_limit_40}
motion:
  - {to_m: 600, speed_kph: 54}
faults:
  - {type: restart, at_s: 20, duration_s: 2}
  - {type: frame_loss, at_s: 20, duration_s: 5}
expect:
  - {from_s: 12, cap: 40}
  - {from_s: 22, to_s: 24.9, relay: 0}
  - {from_s: 27, relay: 40}
