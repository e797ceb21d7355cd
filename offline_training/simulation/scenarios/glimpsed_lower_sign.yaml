description: A glimpsed 30 after a 100 makes the limit unknown, and the cap 30.
road:
  - {length_m: 700}
signs:
  - {at_m: 100, label: speed_limit_100}
  - {at_m: 400, label: speed_limit_30, appearance: glimpsed}
expect:
  - {from_m: 150, to_m: 350, limit: 100, cap: 100}
  - {from_m: 430, limit: unknown, cap: 30}
  - {from_m: 600, relay: 30}
