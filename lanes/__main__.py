from lanes.cli import main

main()
