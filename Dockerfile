# One image serves every one of Sayso's services in docker-compose.yml.
FROM node:22-bookworm-slim

# What your projects' set-up and checks need, as Debian packages.
ARG PACKAGES=""
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates curl git make openssh-client python3 python3-venv $PACKAGES \
    && rm -rf /var/lib/apt/lists/*

# The agents' own programs, as npm packages. Sandboxes see /usr, where these go.
ARG AGENTS="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4"
RUN [ -z "$AGENTS" ] || { npm install --global --no-audit --no-fund $AGENTS && npm cache clean --force; }

COPY . /opt/source
RUN python3 -m venv /opt/sayso \
    && /opt/sayso/bin/pip install --no-cache-dir --constraint /opt/source/requirements.lock /opt/source \
    && ln -s /opt/sayso/bin/sayso /usr/local/bin/sayso

# A new volume takes its owner from the folder that it is first mounted on.
RUN useradd --uid 10001 --create-home sayso \
    && install --directory --owner sayso --group sayso /var/cache/sayso /var/lib/sayso \
        /secrets/owner /secrets/postgres /secrets/redis /secrets/verifier /secrets/web /secrets/worker

USER 10001
ENV SAYSO_HOME=/var/lib/sayso
# The secret scanner takes seconds to compile its rules, and cannot keep them in a read-only container.
ENV KF_RULE_CACHE_DIR=/var/cache/sayso
RUN /opt/sayso/bin/python -c "from kingfisher_sdk import Scanner; Scanner()"
WORKDIR /home/sayso
ENTRYPOINT ["sayso"]
