"""The wall time of the whole `characterise` command with its defaults, for one star and for 1000."""

from tests.benchmarks.bench_orbits import CORES, command_seconds, halo_stars


def main():
    command_seconds(halo_stars(1))  # fills the cache of compiled kernels
    print(f"One star: {command_seconds(halo_stars(1)):.1f} s")
    mixed = halo_stars(1000, dispersion_kms=(250, 250, 250))  # slow, fast and unbound stars
    print(f"1000 candidates, {CORES} cores: {command_seconds(mixed):.1f} s")


if __name__ == "__main__":
    main()
