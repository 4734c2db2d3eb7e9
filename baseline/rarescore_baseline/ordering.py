"""The order of videos and folds."""


def seeded_order(name: str) -> tuple[int, str]:
    """A sort key that puts whole numbers first, by value, and other names after them as text.

    Seeded choices and stored runs rest on this order, so it must not follow the order of displays.
    """
    return len(name) if name.isdigit() else 99, name
