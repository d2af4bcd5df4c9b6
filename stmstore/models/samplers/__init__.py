"""The Gibbs samplers. `base.py` says what a sampler must do."""
