"""`python -m gateway` is `longhaul`, for starting a gateway where the script is not on the PATH."""

from gateway.cli.main import main

if __name__ == "__main__":
    main()
