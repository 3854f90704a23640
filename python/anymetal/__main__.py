from anymetal.cli import main

main()
