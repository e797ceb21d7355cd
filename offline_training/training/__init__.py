"""The training loop, each network's task, and the recipe that makes a bundle."""
