"""This package reads size-prefixed buffers one after another, from memory, files, sockets and asyncio."""
