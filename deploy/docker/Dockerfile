# From the project's root:
#   docker build -f deploy/docker/Dockerfile --target cpu -t scribblecut:0.1.0 .
#   docker build -f deploy/docker/Dockerfile --target cuda -t scribblecut:0.1.0-cuda .
# --build-arg EXTRAS="s3 ..." names the optional extras, and CUDA=cuda13 the toolkit.

# PyMaxflow is compiled from source, so the build takes the image that has a compiler.
FROM python:3.14-trixie AS source
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY . .

FROM source AS build-cpu
ARG EXTRAS=s3
RUN --mount=type=cache,target=/root/.cache/uv \
    deploy/docker/install.sh /opt/scribblecut "$EXTRAS"

# The toolkit comes in wheels from the lock file, and the driver from the host.
FROM source AS build-cuda
ARG EXTRAS=s3
ARG CUDA=cuda12
RUN --mount=type=cache,target=/root/.cache/uv \
    deploy/docker/install.sh /opt/scribblecut "$CUDA $EXTRAS"

FROM python:3.14-slim-trixie AS runtime
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/cache/scribblecut scribblecut
# Everything that is written goes under HOME or /tmp.
ENV PATH=/opt/scribblecut/venv/bin:$PATH \
    HOME=/var/cache/scribblecut \
    NUMBA_CACHE_DIR=/var/cache/scribblecut/numba
USER 10001:10001
ENTRYPOINT ["/opt/scribblecut/entrypoint.sh", "scribblecut"]
CMD ["--help"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/scribblecut /opt/scribblecut

FROM runtime AS cpu
COPY --from=build-cpu /opt/scribblecut /opt/scribblecut
