"""What a blob's key may be."""


def checked(key: str) -> str:
    if any(not part or part.startswith(".") for part in key.split("/")):
        raise ValueError(f"not a blob key: {key!r}")
    return key
