description: While reversing, the limit stays that of the vehicle's own side of the road.
road:
  - {length_m: 500, type: town, limit: 30, opposite_limit: 70}
map: true
motion:
  - {to_m: 300}
  - {wait_s: 2}
  - {to_m: 180, speed_kph: 15}
  - {to_m: 400}
expect:
  - {from_s: 10, limit: 30, cap: 30}
