description: A receiver that repeats its last fix while signs pass gives no map, with the cause.
road:
  - {length_m: 600}
  - {length_m: 400, type: town, limit: 30}
map: true
signs:
  - {at_m: 400, label: priority_road}
  - {at_m: 600, label: speed_limit_30}
  - {at_m: 800, label: speed_limit_30}
sensors: {speed: false}
faults:
  - {type: frozen_fix, at_m: 250}
expect:
  - {from_m: 120, to_m: 240, limit: 100}
  - {from_m: 630, limit: 30, cap: 30, map_reason: fix|receiver|position}
