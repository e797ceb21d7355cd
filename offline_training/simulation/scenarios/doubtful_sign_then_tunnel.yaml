description: In a tunnel, a limit that only the map confirmed no longer has the source sign+map.
road:
  - {length_m: 200, type: town}
  - {length_m: 400, type: town, limit: 30}
map: true
signs:
  - {at_m: 200, label: speed_limit_30, appearance: doubtful}
faults:
  - {type: fix_loss, at_m: 350}
expect:
  - {from_m: 250, to_m: 340, limit: 30, limit_source: sign+map}
  - {from_m: 400, limit: unknown, limit_source: none}
  - {from_m: 220, cap: 30}
