"""Images as the OCI specifications have them: references, identities, registries and layers."""
