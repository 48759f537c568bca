# From the repository's root:
#   docker build -f infra/Dockerfile -t grbray:cpu .
#   docker build -f infra/Dockerfile -t grbray:gpu --build-arg PACKAGE='.[gpu]' .
# The gpu extra brings the CUDA libraries as wheels, so both images have one base; the host gives the driver.
FROM python:3.11-slim-bookworm

# `ray up` copies files into the container with rsync, and KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/grbray
COPY requirements.txt ./
# Ray's AWS autoscaler needs boto3, of a version that suits the pinned botocore.
RUN pip install --no-cache-dir --constraint requirements.txt uv \
    && uv pip install --system --no-cache --compile-bytecode --requirement requirements.txt boto3

ARG PACKAGE=.
COPY pyproject.toml README.md ./
COPY grbray grbray
COPY jobs jobs
RUN uv pip install --system --no-cache --compile-bytecode --constraint requirements.txt "$PACKAGE"

ENV RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility
