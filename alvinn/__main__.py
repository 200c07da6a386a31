from alvinn.cli import main

main()
