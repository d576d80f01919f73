from jaxda.cli import main

main()
