description: From 120 to 40, the relay's speed falls with bounded deceleration.
road:
  - {length_m: 1100, type: motorway}
signs:
  - {at_m: 100, label: speed_limit_120}
  - {at_m: 500, label: speed_limit_40}
motion:
  - {to_m: 1100, speed_kph: 120}
relay: {max_deceleration_m_s2: 2}
expect:
  - {from_m: 200, to_m: 450, relay: 120}
  - {from_m: 200, max_relay_deceleration_m_s2: 2}
  - {from_m: 950, relay: 40}
