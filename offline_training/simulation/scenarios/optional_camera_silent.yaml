description: An optional camera that falls silent changes nothing.
road:
  - {length_m: 300, type: town}
sensors: {cameras: 2}
settings: {optional_cameras: [1]}
faults:
  - {type: frame_loss, camera: 1, at_s: 5}
expect:
  - {from_s: 2, mode: nominal, relay: 50}
