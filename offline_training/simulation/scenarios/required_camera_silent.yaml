description: A second camera that falls silent stops the vehicle, unless it is optional.
road:
  - {length_m: 300, type: town}
sensors: {cameras: 2}
faults:
  - {type: frame_loss, camera: 1, at_s: 5}
expect:
  - {from_s: 2, to_s: 5, relay: 50}
  - {from_s: 6.5, mode: minimal_risk, relay: 0}
