# Build from the repository's root: docker build -f docker/Dockerfile .
FROM python:3.14 AS build
COPY --from=node:26-slim /usr/local /opt/node
# PyTorch's CPU build is a tenth of the size. Leave this empty for the default one, which has CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m venv /opt/tipline
ENV PATH=/opt/tipline/bin:/opt/node/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY requirements.lock .
RUN pip install --constraint requirements.lock ${TORCH_INDEX:+--index-url "$TORCH_INDEX" --no-deps} torch
COPY . .
RUN pip install --constraint requirements.lock '.[s3]'

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home tipline && install -d -o tipline -m 700 /data
COPY --from=build /opt/tipline /opt/tipline
ENV PATH=/opt/tipline/bin:$PATH TIPLINE_DATA=/data PYTHONUNBUFFERED=1
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["tipline"]
# It starts only if TIPLINE_URL is an https address, or with --allow-plain-http.
CMD ["serve", "--host", "0.0.0.0"]
