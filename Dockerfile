ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
COPY requirements.txt /tmp/
RUN python -m venv /opt/app/venv \
    && /opt/app/venv/bin/pip install --no-cache-dir --disable-pip-version-check \
        --require-hashes --only-binary :all: -r /tmp/requirements.txt \
    && /opt/app/venv/bin/pip uninstall --yes --quiet pip setuptools
COPY evaluation/rarescore /tmp/rarescore
# Compiled now, since the image is read-only when it runs.
RUN site=$(/opt/app/venv/bin/python -c "import site; print(site.getsitepackages()[0])") \
    && cp -R /tmp/rarescore "$site/" \
    && rm -rf "$site/pyarrow/tests" "$site/pyarrow/include" "$site/pandas/tests" \
    && /opt/app/venv/bin/python -m compileall -q "$site/rarescore" \
    && chmod -R a+rX /opt/app

FROM ${BASE_IMAGE}
COPY --from=build /opt/app /opt/app
LABEL org.grand-challenge.api-method=exec
ENV PATH=/opt/app/venv/bin:$PATH
WORKDIR /opt/app
USER 1000:1000
ENTRYPOINT ["/opt/app/venv/bin/python", "-I", "-m", "rarescore", "evaluate"]
