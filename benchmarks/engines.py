"""Every likelihood's reference densities under CmdStan. The one compilation needs some 6 GB.

O=0 python -m benchmarks.engines    # O=0 turns the C++ optimiser off
"""

from tests.models.test_library import CASES, assert_cmdstan_matches

if __name__ == "__main__":
    assert_cmdstan_matches(CASES)
    print(f"{len(CASES)} sets of reference densities match under CmdStan.")
