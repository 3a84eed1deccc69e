from anomaly_cli.cli import main

main()
