async def output(sandbox, command, **options):
    """What a command that must succeed printed."""
    result = await sandbox.run(command, timeout=120, **options)
    assert result.ok, result
    return (result.head + result.tail).decode().strip()


async def until_exists(sandbox, path):
    await output(sandbox, f"until [ -e {path} ]; do sleep 0.01; done")
