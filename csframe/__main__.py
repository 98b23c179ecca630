from csframe.cli import main

main()
