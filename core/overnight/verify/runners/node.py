"""`node --test`, Jest, Vitest and Mocha: loading their hook."""


def prelude(folder: str) -> list[str]:
    return [f'export NODE_OPTIONS="--require {folder}/preload.cjs${{NODE_OPTIONS:+ $NODE_OPTIONS}}"']
