description: Five minutes in a jam do not lift a trusted 60, on a road mapped as unlimited.
road:
  - {length_m: 900, type: motorway}
map: true
signs:
  - {at_m: 200, label: speed_limit_60}
motion:
  - {to_m: 500}
  - {wait_s: 310}
  - {to_m: 900}
sensors: {fps: 5, speed: false}
expect:
  - {from_m: 100, to_m: 150, cap: unlimited}
  - {from_m: 230, to_m: 490, limit: 60}
  - {from_m: 230, cap: 60}
  - {from_m: 450, relay: 60}
