from cltrace.cli import main

main()
