# From the repository's root (docs/install.md has the details):
#   docker build -f docker/Dockerfile --target cpu -t gpusel:cpu .
#   docker build -f docker/Dockerfile --target gpu -t gpusel:gpu .
# For cuML, add --build-arg EXTRAS=cuda13-cuml to the second.

# The CUDA extras install the toolkit's libraries, so the GPU image needs no CUDA base image.
ARG BASE=python:3.13-slim-trixie

FROM ${BASE} AS base
# Numba, CuPy and Matplotlib keep caches under HOME, which must be writable by any --user.
RUN python3 -m venv /opt/gpusel \
    && useradd --uid 1000 --no-create-home gpusel \
    && install -d -m 1777 /home/gpusel /data
ENV PATH=/opt/gpusel/bin:$PATH HOME=/home/gpusel
COPY . /usr/src/gpusel
WORKDIR /data
# Process 1 ignores a signal that it has no handler for, and Python always handles this one.
STOPSIGNAL SIGINT
ENTRYPOINT ["gpusel"]
CMD ["--help"]

FROM base AS cpu
ARG EXTRAS=""
RUN python /usr/src/gpusel/docker/install.py "$EXTRAS"
USER 1000:1000

FROM base AS gpu
ARG EXTRAS=cuda13
RUN python /usr/src/gpusel/docker/install.py "$EXTRAS"
# The NVIDIA runtime reads these to mount the GPUs and the driver's libraries.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
