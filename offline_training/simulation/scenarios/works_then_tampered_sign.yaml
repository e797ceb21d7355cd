description: A 100 that looks tampered with does not lift a trusted 40, on a map's 80.
road:
  - {length_m: 700, limit: 80}
map: true
signs:
  - {at_m: 200, label: speed_limit_40}
  - {at_m: 400, label: speed_limit_40, shown_as: speed_limit_100, appearance: tampered}
expect:
  - {from_m: 230, cap: 40}
