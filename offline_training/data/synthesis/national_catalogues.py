"""The label of each French, Belgian and Dutch drawing, and of each of Mapillary's sprites.

The tables are model-labelled. The first matching pattern gives the label, and "" excludes a file.
"""

from tsr_perception.bundle.labels import OTHER_SIGN

# File names are a country code and the sign's official number, such as `fr-b14-50`.
NATIONAL_LABELS = {
    r"(?:be-c43|fr-b14)-(5|\d+0)|nl-a01-(130)": r"speed_limit_\1\2",
    "nl-a01-30": "zone_30", "nl-a01-30-zb": "end_zone_30", "be-c45": "end_speed_limit_60",
    "nl-a02": "end_speed_limit_50", "be-c46|fr-b31|nl-f08": "end_all_restrictions",
    "be-b1|nl-b06": "give_way", "be-b5|fr-ab4|nl-b07": "stop", "be-c1|fr-b1|nl-c02": "no_entry",
    "be-b9|nl-b01": "priority_road", "be-b11|nl-b02": "end_priority_road",
    "fr-ab2|nl-b0[345]": "priority_next_junction", "fr-ab1|nl-j08": "crossroads",
    "be-b19|nl-f05": "give_way_to_oncoming", "be-b21|nl-f06": "priority_over_oncoming",
    "be-c3|fr-b0|nl-c01": "no_vehicles", "be-c5|nl-c06": "no_cars",
    "be-c7|nl-c11": "no_motorcycles",
    "be-c11|fr-b9b|nl-c14": "no_cycles", "be-c19|fr-b9a|nl-c16": "no_pedestrians",
    "fr-b8|nl-c07": "no_trucks", "fr-b7a|nl-c12": "no_motor_vehicles",
    "be-c24a|fr-b18c|nl-c22": "no_dangerous_goods", "fr-b2c|nl-f07": "no_u_turn",
    "be-c21|fr-b13|nl-c21": "weight_limit", "fr-b13a|nl-c20": "axle_load_limit",
    "be-c27|fr-b11|nl-c18": "width_limit", "fr-b12|nl-c19": "height_limit",
    "be-c25|fr-b10a|nl-c17": "length_limit", "fr-b17": "minimum_distance",
    "be-c35|fr-b3|nl-f01": "no_overtaking", "be-c37|nl-f02": "end_no_overtaking",
    "be-c39|fr-b3a|nl-f03": "no_overtaking_trucks", "be-c41|nl-f04": "end_no_overtaking_trucks",
    "be-e[157]|fr-b6a[123]|nl-e01": "no_parking", "be-e3|fr-b6d": "no_stopping",
    "be-d1a|fr-b21b|nl-d04": "ahead_only", "be-d1c|fr-b21c2": "turn_left", "fr-b21c1": "turn_right",
    "be-d1d": "keep_right", "be-d1e|fr-b21a2": "keep_left", "be-d1f|fr-b21-1": "here_right",
    "be-d1g|fr-b21-2": "here_left", "be-d3a|fr-b21d1": "ahead_or_right",
    "be-d3b|fr-b21d2": "ahead_or_left", "be-d3c|fr-b21e|nl-d07": "left_or_right",
    "be-d5|nl-d01": "roundabout", "be-d7|fr-b22a|nl-g11": "cycle_path", "be-d9": "segregated_path",
    "be-d11": "shared_path", "be-d13|nl-g07": "footpath", "fr-b27a|nl-f13": "bus_lane",
    "be-f19|nl-c03|nl-c04-[lr]": "one_way", "be-f45b?|fr-c13[ad]|nl-l08": "dead_end",
    "be-f5|fr-c207|nl-g01": "motorway", "be-f7|nl-g02": "end_motorway",
    "fr-c107|nl-g03": "expressway", "nl-g04": "end_expressway",
    "fr-c20a|nl-l02": "pedestrian_crossing", "be-e9[a-i]|fr-c1[abc]|nl-e(0[4578]|13)": "parking",
    "be-a51|fr-a14": "general_danger", "be-a1a|fr-a1b|nl-j03": "bend_left",
    "be-a1b|fr-a1a|nl-j02": "bend_right", "(be|fr)-a1[cd]|nl-j0[45]": "double_bend",
    "be-a3|fr-a16|nl-j07": "steep_descent", "be-a5|nl-j06": "steep_ascent",
    "be-a7a|fr-a3|nl-j17": "road_narrows", "be-a7c|fr-a3a|nl-j18": "road_narrows_right",
    "be-a7b|fr-a3b|nl-j19": "road_narrows_left", "be-a9|fr-a6|nl-j15": "movable_bridge",
    "be-a13|fr-a2a|nl-j01": "uneven_road", "be-a15|fr-a4|nl-j20": "slippery_road",
    "be-a17|fr-ak22|nl-j25": "loose_chippings", "be-a19|fr-a19": "falling_rocks",
    "be-a21|fr-a13b|nl-j22": "pedestrian_crossing_ahead", "nl-j23": "pedestrians",
    "be-a23|fr-a13a|nl-j21": "children", "be-a25|fr-a21|nl-j24": "cyclists",
    "be-a27|fr-a15b|nl-j27": "wild_animals", "be-a29|fr-a15a[12]|nl-j28": "cattle",
    "fr-a15c": "riders", "be-a31|fr-ak5|nl-j16": "road_works", "nl-j36": "ice_or_snow",
    "be-a33|fr-a17|nl-j32": "traffic_signals", "be-a35|fr-a23|nl-j30": "aircraft",
    "be-a37|fr-a24|nl-j31": "side_wind", "be-a39|fr-a18|nl-j29": "two_way_traffic",
    "be-a4[13]|fr-a[78]|nl-j1[01]": "level_crossing_ahead", "be-a50|nl-j33": "queues",
    # A known sign with a plate, town signs, and signs that are close to a known one.
    "be-b7|fr-ab3a|nl-j37|be-f(1a?|3|11[13])|fr-eb.0|be-c9|nl-c13|nl-g12-a|nl-e12": "",
    r"(be|fr|nl)-\S+": OTHER_SIGN,
}  # fmt: skip

# File names are `category--name--gN`, where N numbers the world's designs of one sign.
SPRITE_LABELS = {
    r"regulatory--maximum-speed-limit-(5|\d+0)": r"speed_limit_\1",
    r"regulatory--end-of-maximum-speed-limit-(\d+0)": r"end_speed_limit_\1",
    "regulatory--end-of-prohibition": "end_all_restrictions", "regulatory--yield--g1": "give_way",
    "regulatory--no-entry": "no_entry", "regulatory--no-overtaking--g[15]": "no_overtaking",
    "regulatory--end-of-no-overtaking--g[145]": "end_no_overtaking",
    "regulatory--no-overtaking-by-heavy-goods-vehicles": "no_overtaking_trucks",
    "regulatory--end-of-no-overtaking-by-heavy-goods-vehicles": "end_no_overtaking_trucks",
    "regulatory--priority-road": "priority_road",
    "regulatory--end-of-priority-road": "end_priority_road",
    "regulatory--no-u-turn--g[13]": "no_u_turn", "regulatory--no-bicycles--g[12]": "no_cycles",
    "regulatory--no-heavy-goods-vehicles--g[14]": "no_trucks",
    "regulatory--no-motorcycles": "no_motorcycles",
    "regulatory--no-pedestrians--g[125]": "no_pedestrians",
    "regulatory--no-motor-vehicles-except-motorcycles--g[13]": "no_cars",
    "regulatory--give-way-to-oncoming-traffic": "give_way_to_oncoming",
    "regulatory--roundabout--g1": "roundabout", "regulatory--bicycles-only--g1": "cycle_path",
    "regulatory--pedestrians-only": "footpath", "regulatory--one-way-straight--g1": "one_way",
    "regulatory--go-straight--g1": "ahead_only",
    "regulatory--go-straight-or-turn-(left|right)--g1": r"ahead_or_\1",
    "regulatory--turn-(left|right)-ahead--g1": r"turn_\1",
    "regulatory--turn-(left|right)--g1": r"here_\1",
    "regulatory--keep-(left|right)--g1": r"keep_\1",
    "information--pedestrians-crossing--g1": "pedestrian_crossing",
    "information--motorway": "motorway", "information--end-of-motorway": "end_motorway",
    "information--living-street--g[12]": "living_street",
    "information--end-of-living-street": "end_living_street",
    "warning--children": "children", "warning--roadworks": "road_works",
    "warning--other-danger--g1": "general_danger", "warning--curve-(left|right)": r"bend_\1",
    "warning--double-curve-first-.*": "double_bend", "warning--uneven-road": "uneven_road",
    "warning--traffic-signals--g1": "traffic_signals", "warning--wild-animals": "wild_animals",
    "warning--slippery-road-surface": "slippery_road", "warning--bicycles-crossing": "cyclists",
    "warning--road-narrows": "road_narrows",
    "warning--road-narrows-(left|right)": r"road_narrows_\1",
    "warning--two-way-traffic--g1": "two_way_traffic",
    "warning--traffic-queues-likely--g[123]": "queues",
    "warning--steep-(ascent|descent)": r"steep_\1", "warning--low-flying-aircraft": "aircraft",
    "warning--falling-rocks-or-debris-.*": "falling_rocks", "warning--icy-road--g1": "ice_or_snow",
    "warning--railroad-crossing-without-barriers--g[135]": "level_crossing_ahead",
    "warning--loose-road-surface": "loose_chippings",
    "warning--dangerous-crosswinds-.*": "side_wind",
    "warning--equestrians-crossing": "riders", "warning--opening-or-swing-bridge": "movable_bridge",
    "warning--pedestrians-crossing--g[15]": "pedestrian_crossing_ahead",
    "warning--junction-with-a-side-road-(?:perpendicular|acute)-.*--g1": "priority_next_junction",
    # Only families that are plainly none of the known signs are taught as others.
    "information--(airport|bike-route|bicycles-crossing|cam|car-pool|charging|emergency|end-of-adv"
    "|end-of-minimum|exit-ahead|food|gas-station|go-|h[io]|lane-control|lodging|minimum-speed"
    "|motorway-exit|overtaking-allowed|picnic|road-bump|stairs|telephone|tourist|trailer"
    "|trams-crossing|tunnel|turn-).*": OTHER_SIGN,
    "regulatory--(all-directions|detour|divided-highway|end-of-(buses|equestrians|low-beam|no-horn"
    "|pedestrians-only|snow|tractors|trams|trucks)|equestrians-only|.*-beam-headlights|horn"
    r"|maximum-speed-limit-\d5|no-(buses|caravan|carts|equestrians|good-trailers|hand-carts|horn"
    "|lane-change|left-turn|right-turn|skiing|snowmobiles|straight-through|tractors|trailers|turns)"
    "|pass-on-either-side|snow|tractors-only|trams|trucks-only|u-turn|wear-seat).*": OTHER_SIGN,
    "warning--(accident|added-lane|arch-bridge|bollard|camera|carts|checkpoint|closed-lane|dip"
    "|divided-highway|double-side-roads|electricity|entering-roadway|expressway|ferry|foggy|ford"
    "|gate|lane-closed|pavement|quay|road-bump|road-toll|roundabout|ruts|sand|skewed|soft-shoulder"
    "|t-roads|tanks|tractors|trams|tunnel|u-turn|y-roads|yield-ahead).*": OTHER_SIGN,
}  # fmt: skip
