FROM python:3.11.13-slim-bookworm

COPY pyproject.toml README.md /source/
COPY margrave /source/margrave
RUN pip install --no-cache-dir "/source[postgres,s3]" \
    && rm -r /source \
    && useradd --create-home --uid 1000 margrave \
    && install -d -m 1777 /var/cache/margrave

# Kernels are compiled on first use, for the processor that runs them.
ENV NUMBA_CACHE_DIR=/var/cache/margrave
USER margrave
WORKDIR /home/margrave
ENTRYPOINT ["margrave"]
CMD ["--help"]
