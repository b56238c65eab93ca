"""Proves that each rule of check.py can fail."""

import unittest

from check import Source, find_calls, find_cycles, find_new_libraries, find_upward


def calls(*rows):
    return find_calls(
        [Source(path, {defines}, set(needs.split())) for path, defines, needs in rows]
    )


class Rules(unittest.TestCase):
    def test_a_call_may_go_down_but_not_up_or_across(self):
        base, gate = ("common/base/a.c", "a", ""), ("helpers/gate/b.c", "b", "a")
        self.assertEqual(find_upward(calls(base, gate)), [])
        self.assertIn("uses b", find_upward(calls(("common/base/a.c", "a", "b"), gate))[0])
        self.assertIn("uses b", find_upward(calls(gate, ("helpers/tool/c.c", "c", "b")))[0])

    def test_two_programs_may_have_one_name(self):
        rows = [(f"helpers/{name}/a.c", "a", "") for name in ("gate", "tool")]
        self.assertEqual(find_upward(calls(*rows, ("helpers/tool/b.c", "b", "a"))), [])

    def test_a_cycle_is_named(self):
        a, b = ("common/base/a.c", "a", "b"), ("common/base/b.c", "b", "c")
        self.assertEqual(find_cycles(calls(a, b, ("common/base/c.c", "c", ""))), [])
        (cycle,) = find_cycles(calls(a, b, ("common/base/c.c", "c", "a")))
        self.assertIn("common/base/b.c (b) -> common/base/c.c (c)", cycle)

    def test_a_new_library_is_named(self):
        (fault,) = find_new_libraries("cordond", ["libc.so.6", "libasan.so.8", "libcurl.so.4"])
        self.assertIn("libcurl", fault)


if __name__ == "__main__":
    unittest.main()
