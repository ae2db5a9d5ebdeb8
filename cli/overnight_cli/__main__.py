from overnight_cli.main import main

main()
