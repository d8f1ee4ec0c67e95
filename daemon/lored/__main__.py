from lored.serve.main import main

main()
