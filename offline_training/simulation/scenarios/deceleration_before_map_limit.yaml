description: With a map, the relay's speed reaches the limit ahead at its position.
road:
  - {length_m: 900, type: motorway, limit: 120}
  - {length_m: 300, type: motorway, limit: 40}
map: true
signs:
  - {at_m: 900, label: speed_limit_40}
relay: {max_deceleration_m_s2: 2}
expect:
  - {from_m: 200, to_m: 450, relay: 120}
  - {from_m: 200, max_relay_deceleration_m_s2: 2}
  - {from_m: 200, to_m: 800, min_relay: 60}
  - {from_m: 900, relay: 40}
