"""BuildKit: its control API over gRPC, a build's session, buildx, and the cache in a registry."""
