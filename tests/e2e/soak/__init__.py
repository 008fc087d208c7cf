"""Three real routers under mixed load, kills and cut links. `make soak-routers` runs it."""
