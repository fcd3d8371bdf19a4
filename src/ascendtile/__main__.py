from ascendtile.cli.main import main

main(prog_name="ascendtile")
