"""The Lore daemon. `docs/architecture.md` describes the layers."""
