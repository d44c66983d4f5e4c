"""Generative models, as games for the engine. Each recipe takes a `Task` and a config, and gives a `Sampler`."""
