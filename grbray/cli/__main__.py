from grbray.cli import main

main()
