format: 1
route:
  file: map-1.db
  start: [49.0, 8.3986334]
  nodes: [1, 2, 3]
  wrong_ways: {1: 30}
  keep_signs: false
map: true
motion:
  - {to_m: 180}
expect:
  - {from_m: 100, limit: 30, limit_source: map}
