description: The cap follows a rise of the map while the limit in force agrees with the map.
road:
  - {length_m: 300, type: town}
  - {length_m: 500}
map: true
expect:
  - {from_m: 80, to_m: 280, limit: 50, cap: 50}
  - {from_m: 380, limit: 100, cap: 100, relay: 100}
