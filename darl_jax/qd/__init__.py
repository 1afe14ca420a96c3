"""Quality-diversity components on plain arrays: archive, emitter, tessellation and novelty."""
