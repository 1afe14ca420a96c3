"""PPO and its networks, on plain arrays."""
