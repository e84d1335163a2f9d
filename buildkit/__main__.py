from buildkit.cli.program import main

main()
