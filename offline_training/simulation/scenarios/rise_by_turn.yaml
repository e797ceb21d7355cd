description: A turn onto a road with a known limit ends a lower sign.
road:
  - {length_m: 400, limit: 70}
  - {length_m: 500, turn_deg: -90}
map: true
signs:
  - {at_m: 150, label: speed_limit_40}
expect:
  - {from_m: 180, to_m: 395, cap: 40}
  - {from_m: 500, limit: 100, cap: 100}
