description: A fall of the map from 120 to 100 does not lift a trusted 60.
road:
  - {length_m: 500, type: motorway, limit: 120}
  - {length_m: 400, type: motorway, limit: 100}
map: true
signs:
  - {at_m: 200, label: speed_limit_60}
motion:
  - {to_m: 900, speed_kph: 60}
expect:
  - {from_m: 230, limit: 60, cap: 60}
