"""JAX's CPU backend, on which start poses and evaluation run whatever device trains."""

import jax


def enable_cpu_backend() -> None:
    """Append the CPU to a `JAX_PLATFORMS` that omits it. The default device stays. Call it before JAX is first used."""
    platforms = jax.config.jax_platforms  # type: ignore[attr-defined]
    if platforms and "cpu" not in platforms.split(","):
        jax.config.update("jax_platforms", f"{platforms},cpu")
