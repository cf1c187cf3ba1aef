# syntax=docker/dockerfile:1
ARG DEBIAN=trixie

FROM debian:${DEBIAN}-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
WORKDIR /src
COPY src/ .
RUN gcc -O2 -Wall -o /greeter greeter.c

FROM debian:${DEBIAN}-slim
COPY --from=build /greeter /usr/local/bin/
COPY public/ /srv/
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/greeter"]
CMD ["/srv/greeting.txt"]
