# SPDX-License-Identifier: GPL-2.0
"""Parameters: the kernel's syntax, the params: line, and those that the loader itself takes."""

import errno

from bench.files import greet_ko, provider_ko, tables_ko
from bench.kernel import Log, leaves_nothing, modules, parameter, read, state_of, unload, write
from bench.loaders import ALL, FORMS, by_stream, refused
from bench.paths import PAYLOADS
from bench.registry import test

DYNDBG = "/proc/dynamic_debug/control"
SYNTAX = {
    "numbers": ("number=-0x10 two_words=18446744073709551615", {"number": "-16"}),
    "dash_for_underscore": ("two-words=7", {"two_words": "7"}),
    "bare_flag": ("flag", {"flag": "Y"}),
    "quoted_value": ('text="a b  c" fixed=x', {"text": "a b  c", "fixed": "x"}),
    "quoted_whole": ('"text=a b"', {"text": "a b"}),
    "empty_value": ("text=", {"text": ""}),
    "equals_in_value": ("text=a=b", {"text": "a=b"}),
    "array": ("list=1,2", {"list": "1,2"}),
    "last_one_wins": ("number=1 number=2", {"number": "2"}),
    "spaces": (" \t number=3 \t flag=1 ", {"number": "3", "flag": "Y"}),
    "after_two_dashes": ("number=1 -- number=2", {"number": "1"}),
    "in_init_memory": ("early=1 number=4", {"number": "4"}),
    "unknown": ("nonesuch=1 number=5", {"number": "5"}),
    "not_ascii": ("text=grüß", {"text": "grüß"}),
}
BAD = {
    "not_a_number": ("text=allocated number=many", errno.EINVAL, "number"),
    "out_of_range": ("list=70000", errno.ERANGE, "list"),
    "no_value": ("number", errno.EINVAL, "number"),
    "too_long": ("fixed=12345678", errno.ENOSPC, "fixed"),
    "too_many": ("list=1,2,3,4", errno.EINVAL, "list"),
}


@test(each=SYNTAX)
def syntax(case):
    text, expected = case
    for name, load in ALL.items():
        load(tables_ko, text).ok()
        values = {key: parameter("tables", key) for key in expected}
        assert values == expected, name
        unload("tables")


@test(each=BAD)
def bad_value(case):
    text, number, name = case
    outcome = refused(tables_ko, number, "bad-parameter", name, params=text)
    assert "tables: init" not in outcome.log


@test
def line_is_for_the_next_object_alone():
    by_stream(b"params: count=2\n" + provider_ko.read_bytes() + greet_ko.read_bytes()).ok()
    assert parameter("greet", "count") == "1"


@test(each={"crlf": b"params: who=x\r\n", "bom": b"\xef\xbb\xbfparams:who=x\n\n"})
def line_as_editors_write_it(line):
    by_stream(line + greet_ko.read_bytes()).ok()
    assert read("/sys/module/greet/parameters/who") == "x"


@test
def line_needs_its_end_and_an_object():
    with leaves_nothing():
        by_stream(b"params: count=2\n").fails(errno.EINVAL, "bad-request", "no object follows")
        unended = b"params: count=2" + greet_ko.read_bytes()
        by_stream(unended).fails(errno.EINVAL, "bad-request", "line break")
    assert "greet" not in modules()


@test(each=FORMS, needs=["CONFIG_DYNAMIC_DEBUG"])
def dyndbg(load):
    log = Log()
    load(PAYLOADS / "tables", 'dyndbg="func tables_init +p"')
    state_of("tables")
    assert "tables: debugging init" in log and "adding 2 and 3" not in log
    write(DYNDBG, "module tables func tables_add +p")
    state_of("tables")
    assert "tables: adding 2 and 3" in log
    assert "tables_main.c" in read(DYNDBG)
    unload("tables")
    assert "tables_main.c" not in read(DYNDBG)
