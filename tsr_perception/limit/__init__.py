"""The speed limit and the speed cap: observations, the law, and the arbiter."""
