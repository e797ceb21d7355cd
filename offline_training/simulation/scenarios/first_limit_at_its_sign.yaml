description: A drive's first limit applies at its sign, and not before it.
road:
  - {length_m: 300}
signs:
  - {at_m: 150, label: speed_limit_100}
motion:
  - {to_m: 300, speed_kph: 50}
sensors: {fps: 30, fixes: false, speed: false}
expect:
  - {to_m: 149, limit: unknown, cap: unknown, max_relay: 50}
  - {from_m: 175, limit: 100, cap: 100, relay: 100}
