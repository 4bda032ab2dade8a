from study.cli import main

main(prog_name="study")
