from pyschema.cli import main

main(prog_name="pyschema")
