FROM python:3.11-slim AS build
RUN python -m venv /opt/cytodesk
COPY . /source
# With --build-arg EXTRAS= the image has no PyTorch, and cannot make a full training run.
ARG EXTRAS=[train]
RUN /opt/cytodesk/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source$EXTRAS"

FROM python:3.11-slim
COPY --from=build /opt/cytodesk /opt/cytodesk
RUN useradd --create-home --uid 1000 cytodesk \
    && install --directory --owner cytodesk --mode 700 /data /backups
USER cytodesk
ENV PATH=/opt/cytodesk/bin:$PATH CYTODESK_DATA=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["cytodesk"]
CMD ["serve", "--host", "0.0.0.0"]
