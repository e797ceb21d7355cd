"""The adversarial defence: decides whether a prediction can be trusted."""
