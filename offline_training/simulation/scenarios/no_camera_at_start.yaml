description: The relay sends 0 until a frame has been answered.
road:
  - {length_m: 300, type: town}
faults:
  - {type: frame_loss, at_s: 0, duration_s: 5}
expect:
  - {to_s: 4.9, relay: 0}
  - {from_s: 7, relay: 50}
