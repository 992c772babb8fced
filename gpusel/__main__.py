from gpusel.cli import main

main()
