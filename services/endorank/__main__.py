from endorank.cli import main

main()
