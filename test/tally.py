"""Prints how many tests of a JUnit report passed and how many did not. A skipped test did not."""

import sys
from xml.etree import ElementTree

if __name__ == "__main__":
    cases = list(ElementTree.parse(sys.argv[1]).iter("testcase"))
    bad = sum(any(child.tag in ("failure", "error", "skipped") for child in case) for case in cases)
    print(len(cases) - bad, bad)
