rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 100000000
  files:
  - duration:
      nanoseconds: 100000000
    message_count: 28
    path: results-bag.mcap
    starting_time:
      nanoseconds_since_epoch: 0
  message_count: 28
  relative_file_paths:
  - results-bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 0
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 4
    topic_metadata:
      name: /camera/image_raw/compressed
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  - message_count: 4
    topic_metadata:
      name: /sign_guard/signs
      offered_qos_profiles: ''
      serialization_format: cdr
      type: tsr_msgs/msg/TrafficSignArray
      type_description_hash: 
        RIHS01_3a499d822024cac59b6a3c5fdfe7416126a4811154ae95aa733de444d0a42adb
  - message_count: 4
    topic_metadata:
      name: /sign_guard/detections
      offered_qos_profiles: ''
      serialization_format: cdr
      type: vision_msgs/msg/Detection2DArray
      type_description_hash: 
        RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968
  - message_count: 4
    topic_metadata:
      name: /sign_guard/markers
      offered_qos_profiles: ''
      serialization_format: cdr
      type: visualization_msgs/msg/MarkerArray
      type_description_hash: 
        RIHS01_86cb8800b6fb05b5eff1abd7a56f62a5641d3ae9a1c29e78e67e704f1d067dcf
  - message_count: 4
    topic_metadata:
      name: /sign_guard/debug_image/compressed
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  - message_count: 4
    topic_metadata:
      name: /sign_guard/speed_limit
      offered_qos_profiles: ''
      serialization_format: cdr
      type: tsr_msgs/msg/SpeedLimit
      type_description_hash: 
        RIHS01_5c6fc6bd4cda1a8c44744f601f50b568c98824950c0fc821afb21a79534ddf95
  - message_count: 4
    topic_metadata:
      name: /sign_guard/state
      offered_qos_profiles: ''
      serialization_format: cdr
      type: tsr_msgs/msg/GuardState
      type_description_hash: 
        RIHS01_f4b0b3639ace894dc9837b9502597846cf0f4b3acda0b81d99def51eeafb6a0d
  version: 8
