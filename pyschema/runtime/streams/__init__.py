"""Size-prefixed buffers one after another, from memory, files, sockets and asyncio."""
