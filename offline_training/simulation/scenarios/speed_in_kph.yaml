description: A speed source in km/h is rejected, and the signs and the map still apply.
road:
  - {length_m: 700}
  - {length_m: 400, type: town}
  - {length_m: 300, type: town, limit: 30}
map: true
signs:
  - {at_m: 300, label: speed_limit_100}
  - {at_m: 700, label: town_entry, width_m: 0.9}
  - {at_m: 1100, label: speed_limit_30}
  - {at_m: 1250, label: speed_limit_20}
motion:
  - {to_m: 600, speed_kph: 80}
  - {to_m: 1400}
faults:
  - {type: speed_scale, at_m: 0, factor: 3.6}
expect:
  - {from_m: 350, map_reason: ^$, speed_warning: speed}
  - {from_m: 350, to_m: 650, limit: 100}
  - {from_m: 730, to_m: 1060, limit: 50}
  - {from_m: 1120, to_m: 1240, limit: 30}
  - {from_m: 1265, limit: 20}
