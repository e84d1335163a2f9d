"""A seeded sample of one of PyTorch's own test files: python pytorch_sample.py SIZE SOURCE/test/test_nn.py

Run it with the Python that holds the wheel, outside PyTorch's source. It needs pytest, expecttest, hypothesis
and NumPy. Further arguments go to pytest.
"""

import os
import random
import sys

import pytest


class Sample:
    def pytest_collection_modifyitems(self, items):
        names = sorted(item.nodeid for item in items)
        chosen = set(random.Random(1).sample(names, min(int(size), len(names))))
        print(f"\n{len(chosen)} of {len(names)} tests")
        items[:] = [item for item in items if item.nodeid in chosen]


if __name__ == "__main__":
    size, file, *more = sys.argv[1:]
    del sys.argv[1:]  # PyTorch's test helpers read the command line.
    alone = ["--noconftest", "-c", os.devnull, "--rootdir", os.path.dirname(file), "-p", "no:cacheprovider"]
    sys.exit(pytest.main([file, *alone, "-q", "-rfE", "--tb=line", "--disable-warnings", *more], [Sample()]))
