"""This package changes a program's methods, and takes its parts out, without exporting it again."""
