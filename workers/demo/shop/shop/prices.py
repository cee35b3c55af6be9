def discounted(cents: int, percent: int) -> int:
    """The price after a discount, in whole cents."""
    if not 0 <= percent <= 100:
        raise ValueError("a discount is between 0 and 100 percent")
    return cents * (100 - percent) // 100
