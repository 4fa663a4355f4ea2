"""The probe imports this only inside a function."""

NAME = "neighbour"


def refuse() -> None:
    raise ValueError(NAME.upper())
