"""Splitting bills between friends. Amounts are whole cents."""


def with_tip(total, percent):
    """The total plus a tip, rounded to the nearest cent."""
    return total + (total * percent + 50) // 100


def split(total, people):
    """What each person pays."""
    if people < 1:
        raise ValueError("a bill needs at least one person")
    return [total // people] * people
