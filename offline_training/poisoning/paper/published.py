"""The results that the paper publishes, by cell of its tables and figures, in per cent."""

EPSILONS = (16, 8, 4)
SHARES = (95, 90, 75, 50)
COLUMNS = ("attack", "mitigation", "adversarial")
CELLS = (
    "clean",
    *(f"{name}-{epsilon}" for name in (*COLUMNS, "detector") for epsilon in EPSILONS),
    *(f"share-{share}" for share in SHARES),
)


def _named(*values: float) -> dict[str, float]:
    return dict(zip(CELLS, values, strict=False))


# By the number of classes, which tells GTSRB and CTSRD apart in any layout.
PAPER = {
    43: _named(
        99.9, 10.6, 22.38, 52.1, 96.05, 99.59, 99.86, 91.52, 98.87, 98.93, 99.97, 99.66, 99.11
    ),
    58: _named(98.56, 25.18, 45.44, 70.26, 98.08, 98.32, 98.32, 96.04, 95.2, 94.96),
}
