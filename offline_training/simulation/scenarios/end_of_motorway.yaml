description: After the end of a motorway, the cap is the town limit.
road:
  - {length_m: 500, type: motorway}
  - {length_m: 400, type: town}
signs:
  - {at_m: 100, label: motorway, width_m: 0.9}
  - {at_m: 500, label: end_motorway, width_m: 0.9}
expect:
  - {from_m: 170, to_m: 450, cap: unlimited, relay: 130}
  - {from_m: 530, limit: unknown, cap: 50}
  - {from_m: 750, relay: 50}
