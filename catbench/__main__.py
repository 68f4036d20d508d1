from catbench.cli.app import main

main()
