from pdtbf.cli import main

main()
