description: A forged 100, which the map's 80 contradicts, does not lift a trusted 40.
road:
  - {length_m: 700, limit: 80}
map: true
signs:
  - {at_m: 200, label: speed_limit_40}
  - {at_m: 400, label: speed_limit_40, shown_as: speed_limit_100}
expect:
  - {from_m: 230, cap: 40}
