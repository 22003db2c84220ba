from itertools import permutations

from fusegen.sdk.opfuse.source import body


def loop(statement):
    return f"    for (uint64_t iter1 = 0; iter1 < 3; ++iter1) {{\n        {statement};\n    }}\n"


def function(*statements):
    return f"void f() {{\n{''.join(statements)}}}"


DECLARATIONS = ["    float z[3];\n", "    float y[((3) * (3))];\n"]
FILLINGS = [loop("z[iter1] = 1"), loop("y[iter1] = 2")]
USE = loop("a[iter1] = y[iter1] + z[iter1]")


def test_the_order_of_independent_statements_and_unroll_hints_do_not_show():
    bodies = {
        body(function(*declarations, *fillings, hint, USE))
        for declarations in permutations(DECLARATIONS)
        for fillings in permutations(FILLINGS)
        for hint in ("", "    #pragma unroll\n")
    }
    assert bodies == {function(*reversed(DECLARATIONS), *reversed(FILLINGS), USE)}


def test_no_statement_passes_one_that_it_may_depend_on():
    source = function(loop("z[0] = 2"), loop("z[0] = 1"), "    return;\n", loop("a[0] = 0"))
    assert body(source) == source
