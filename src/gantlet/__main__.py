from gantlet.cli import main

main()
