# The node's parameters, as the launch file sets them. Copy this file and pass it as
# params_file:=FILE. Launch arguments override it. They are read on configure, but docs/ros.md
# lists those that can change while it runs.
/**/sign_guard:
  ros__parameters:
    # sensor_msgs/Image or CompressedImage, reliable or best-effort. For several cameras, a list:
    # [/front/image_raw, /left/image_raw]. The first sets the speed limit.
    image_topic: /camera/image_raw
    # Degrees clockwise that turn the pictures upright: 0, 90, 180 or 270. Or a list, by camera.
    rotation: "0"
    # Gives each sign a position. Empty: camera_info beside the first camera.
    camera_info_topic: ""
    # Seconds without a usable frame before the advice is minimal_risk, and the age at which a
    # frame is too old. 0.1 to 60.
    camera_timeout_s: 1.0
    # The same before the first frame, since cameras and discovery take a while. 0.1 to 600.
    camera_start_s: 10.0
    # Seconds of frames that are identical, or blank, before the advice is minimal_risk. 0 turns it
    # off, as a simulator may need.
    dead_picture_s: 2.0
    # A frame is blank if it spans no more than this many of 255 levels. Set it just above your
    # covered camera's noise. 0 to 128.
    blank_levels: 16
    # Those of image_topic whose faults are reported on /diagnostics but change no mode, such as
    # [/left/image_raw], or by index from 0, [1]. The first camera is always required.
    optional_cameras: ""
    # A sign is near from this size on, as a share of the frame's width. Only a near sign changes
    # the mode or gives a limit. For 20 m, take 0.015 / tan(half the lens's horizontal angle):
    # 0.056 for 30 degrees, 0.025 for 60 and 0.009 for 120. 0.002 to 0.2.
    near_share: 0.025
    # Seconds that a mode lasts after its cause has gone, so that it does not flicker. 0.1 to 60.
    mode_hold_s: 1.0

    # A folder that `sign-lab train` wrote. Empty: the shipped bundle.
    bundle: ""
    # auto, cpu or cuda. cuda never falls back to the CPU.
    device: auto
    # auto, fp32, fp16 or int8. auto is fp16 on a GPU, and partly 8-bit on a CPU.
    precision: auto
    # The width and height that GPU engines are built for.
    largest_frame: [3840, 2160]
    # Where engines are kept. Empty: ~/.cache/sign-guard/engines.
    engine_cache: ""
    # CPU threads for the networks. 1 to 256.
    threads: 2
    # guard, paper or none. The last two serve only to compare, and are easy to fool.
    defence: guard

    # Where to look: left, top, right, bottom, as shares of the frame. Less is faster.
    region: [0.0, 0.0, 1.0, 1.0]
    # Seconds by which a CPU may find a new sign late, since between its searches of the whole
    # frame it looks only near what it has seen. 0 searches every frame whole. 0 to 0.2.
    search_wait_s: 0.07
    # Frames a sign must be seen in before it is trusted. 1 to 30.
    confirm_frames: 3
    # True if the frames are unrelated pictures: each is judged alone, without tracking.
    stills: false
    # Report just the signs that score this much, 0 to 1. Empty: the bundle decides.
    min_score: ""

    # Whose law gives the limits that no sign shows, as in a town. Only DE is known.
    country: DE
    # Where a sign must last be seen to set the speed limit; as region.
    limit_region: [0.0, 0.0, 1.0, 1.0]
    # Seconds after its sign that a limit becomes unknown. 1 to 86400.
    limit_expiry_s: 300.0
    # The same in metres, while the speed is known. 10 to 1000000.
    limit_expiry_m: 5000.0

    # A file from `sign-guard map build`, to check the camera against. Empty: no map.
    map: ""
    # sensor_msgs/NavSatFix. Empty: with a map, the only such topic, and otherwise none.
    fix_topic: ""
    # nav_msgs/Odometry, or geometry_msgs/TwistWithCovarianceStamped or TwistStamped, for the speed.
    # Empty: with a map, the only topic of each of those types, and otherwise none.
    odometry_topic: ""
    # A file that keeps the speed cap for the node's next process. Empty: under the launch file, one
    # that lasts for this launch, and otherwise none.
    cap_file: ""

    # A folder to keep the pictures of suspect, unknown and contradicted signs in. Empty: none.
    save_crops: ""
    # The most that those may take there, in MB. Then no more are saved.
    save_crops_mb: 500

    # Whom to ask for a second opinion: "off", local or HOST:PORT. Left out, it is "off".
    edge: local
    # This vehicle's folder from `sign-guard edge certificates`. A remote edge needs it.
    certificates: ""
    # Seconds after which the edge's reply is dropped. 0.01 to 60.
    edge_deadline_s: 0.5
    # A link to simulate: 5g, public-5g, 4g, 3g, none or a trace file. Empty: 5g for a local edge,
    # and nothing simulated for a remote one.
    link: ""
    link_seed: 0

# With relay:=autoware or relay:=nav2. Speeds are in km/h.
/**/sign_guard_relay:
  ros__parameters:
    # Empty: /planning/scenario_planning/max_velocity_candidates, or speed_limit for Nav2.
    topic: ""
    # The vehicle's maximum, which is also the speed where there is no cap. Empty: 130 for Autoware.
    # Nav2 needs it, equal to its controller's maximum: at this speed the relay sends "no limit".
    top_speed_kph: ""
    # Until the first limit is known, and again after ~/reset_limit.
    unknown_kph: 50.0
    # While the mode is degraded.
    degraded_kph: 30.0
    # In minimal_risk, until a frame has been answered, and while the node is silent.
    minimal_risk_kph: 0.0
    # Bounds how fast a limit or degraded lowers the speed, but not minimal_risk_kph. 0.1 to 100.
    max_deceleration_m_s2: 2.0
    # Seconds after which the node counts as silent. 1.5 to 60.
    timeout_s: 3.0
