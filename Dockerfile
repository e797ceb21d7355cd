# Sign Guard on JetPack 6 with ROS 2 Humble. docs/gpu.md says how to build and run it.
ARG JETPACK_IMAGE
FROM ${JETPACK_IMAGE}
SHELL ["/bin/bash", "-c"]
ARG DEBIAN_FRONTEND=noninteractive
ARG ROS_APT_SOURCE=https://github.com/ros-infrastructure/ros-apt-source/releases/download/1.1.0/ros2-apt-source_1.1.0.jammy_all.deb
ENV LANG=C.UTF-8

ADD ${ROS_APT_SOURCE} /tmp/ros-apt-source.deb
RUN dpkg -i /tmp/ros-apt-source.deb \
    && apt-get update \
    && apt-get install -y --no-install-recommends \
        build-essential cmake python3-colcon-common-extensions python3-opencv python3-venv \
        ros-humble-ros-base ros-humble-vision-msgs \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/sign-guard
COPY ros2_ws/requirements.txt ros2_ws/
RUN python3 -m venv --system-site-packages .venv-ros \
    && .venv-ros/bin/pip install --no-cache-dir -r ros2_ws/requirements.txt 'cupy-cuda12x>=13.3,<14'

COPY launch launch
COPY viewers viewers
COPY ros2_ws/src ros2_ws/src
COPY trt_engines trt_engines
COPY tsr_perception tsr_perception
RUN source /opt/ros/humble/setup.bash && source .venv-ros/bin/activate && cd ros2_ws && colcon build

# Fast DDS's shared memory fails silently between two users, so this must be the camera's.
ARG CAMERA_UID=1000
RUN useradd --non-unique --uid ${CAMERA_UID} --groups video --create-home sign-guard \
    && install -d --owner sign-guard /home/sign-guard/.cache
USER sign-guard

ENTRYPOINT ["/bin/bash", "-c", "source .venv-ros/bin/activate && source ros2_ws/install/setup.bash && exec ros2 launch tsr_perception sign_guard.launch.py \"$@\"", "--"]
