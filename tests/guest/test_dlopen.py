# SPDX-License-Identifier: GPL-2.0
"""dlopen, dlsym and dlclose."""

import errno
import os
import shutil

from test_signatures import under_each_gate

from bench import kernel
from bench.command import LINKS, rsloader
from bench.elf import Elf
from bench.files import provider_ko, scripted_ko, signed_by_trusted_key
from bench.kernel import Log, attribute, leaves_nothing, modules, parameter, try_unload, unload
from bench.loaders import by_stock, by_stream
from bench.paths import DEVICE, SAMPLES
from bench.processes import Child, in_child, shell
from bench.registry import fixture, test
from bench.tenants import call, plugin_ko, program_ko, tenant_ko


@fixture
def trusted_tenant():
    return signed_by_trusted_key(tenant_ko)


def fails(text, *facts):
    log = Log()
    assert call(text) == 0
    assert all(fact in log for fact in facts), log


@test
def second_open_shares_the_module():
    by_stock(provider_ko).ok()
    by_stream(tenant_ko).ok()
    assert [call("open provider"), call("open provider")] == [1, 2]
    assert call("symbol provider_second") == 2 and modules()["provider"][2] == "tenant,"
    for _ in range(2):
        assert try_unload("provider") == errno.EWOULDBLOCK
        assert call("close") == 0
    assert call("close") == -errno.EINVAL
    fails("symbol provider_second", "tenant: dlsym: error[no-such-module]", "not open")
    unload("provider")


@test
def what_is_left_open_is_closed():
    by_stock(provider_ko).ok()
    with leaves_nothing():
        by_stream(tenant_ko, "init_opens=provider result=-5").fails(errno.EIO)
        by_stream(tenant_ko, "init_opens=provider").ok()
        assert attribute("provider", "refcnt") == "1"
        unload("tenant")
    unload("provider")


@test
def path_is_loaded_once_from_a_thread():
    log = Log()
    by_stream(program_ko, f"main_opens={provider_ko}").ok()
    kernel.wait_for(lambda: "main runs" in log, "the thread")
    assert call(f"open {provider_ko}", "program") == 2
    assert str(log).count("rsloader: provider: loaded") == 1 and "refused" not in log
    unload("program")
    rsloader("autoclean", says=["provider: busy: it has writable data"])


@test(needs=["debian"])
def name_is_loaded_on_demand():
    by_stream(tenant_ko).ok()
    log = Log()
    with kernel.setting("/proc/sys/kernel/modprobe", LINKS / "modprobe"):
        assert call("open nls-utf8") == 1
    assert "rsloader: nls_utf8: loaded" in log and try_unload("nls_utf8") == errno.EWOULDBLOCK
    unload("tenant")


@test
def refusals_are_explained():
    by_stream(tenant_ko).ok()
    with leaves_nothing():
        fails("open nonesuch", "dlopen: error[no-such-module]: nonesuch is not loaded")
        fails("open tenant", "cannot open itself")
        fails(f"open {tenant_ko}", "cannot open itself")
        fails("open a\033b", "error[bad-name]", "a\\x1bb")
        fails("open /no/such.ko", "error[unreadable]", "/no/such.ko is refused")
        fails("open /etc/passwd", "error[not-elf]")
        fails(f"open {SAMPLES}/world.ko", "error[unknown-symbol]")
        os.mkfifo("/tmp/fifo.ko")
        fails("open /tmp/fifo.ko", "error[unreadable]")
    os.unlink("/tmp/fifo.ko")


@test
def null_names_are_refused():
    log = by_stream(plugin_ko).ok().log
    assert "dlopen: error[bad-name]" in log and "dlsym: error[no-such-module]" in log


@test
def asynchronous_function_loads_nothing():
    by_stream(tenant_ko).ok()
    fails(f"async {provider_ko}", "asynchronous function")
    fails("async provider", "asynchronous function")
    by_stock(provider_ko).ok()
    assert call("async provider") == 1
    unload("tenant")


@test
def init_on_a_worker_opens_a_path():
    script = f"echo params: init_opens={provider_ko} | cat - {tenant_ko} | busybox cat > {DEVICE}"
    shell(script)
    assert parameter("tenant", "answer") == "1"
    unload("tenant")


@test
def unload_during_an_open_holds_nothing():
    log = Log()
    by_stream(tenant_ko).ok()
    slow = Child(lambda: by_stock(scripted_ko, "hold=1").errno)
    kernel.wait_for(lambda: "scripted: holding" in log, "the slow init")
    opener = Child(lambda: kernel.set_parameter("tenant", "call", "open scripted"))
    kernel.wait_for(lambda: "rsloader_wait" in kernel.read(f"/proc/{opener.pid}/stack"), "dlopen")
    remover = Child(lambda: try_unload("tenant"))
    kernel.wait_for(lambda: "tenant: exit" in log and remover.is_asleep(), "the unload")
    kernel.set_parameter("scripted", "hold", 0)
    assert [child.wait() for child in (slow, opener, remover)] == [0, 0, 0]
    assert "the caller is being unloaded" in log and modules()["scripted"][2] == "-"
    unload("scripted")


@test
def path_passes_the_gates():
    by_stream(tenant_ko).ok()
    with open("/tmp/banned.ko", "wb") as file:
        file.write(bytes(Elf(provider_ko).rename("banned")))
    fails("open /tmp/banned.ko", "error[blacklisted]")
    shutil.copy(provider_ko, "/tmp/provider.ko")

    def as_nobody():
        with open("/sys/module/tenant/parameters/call", "w") as request:
            os.setuid(65534)
            request.write("open /tmp/provider.ko")

    log = Log()
    in_child(as_nobody)
    assert "error[not-capable]" in log and "provider" not in modules()


@under_each_gate()
def path_needs_its_signature(gate):
    by_stream(trusted_tenant).ok()
    fails(f"open {provider_ko}", "error[unsigned]", gate.name)


def edited(**info):
    elf = Elf(plugin_ko).rename(info.pop("name", "plugin"))
    for key, value in info.items():
        elf.set_info(key, value)
    return elf


RULES = {
    "plain": ("provider_first", {}, 1),
    "gpl_only": ("provider_gpl", {}, 3),
    "plain_for_proprietary": ("provider_first", {"license": "Mine"}, 1),
    "gpl_only_for_proprietary": ("provider_gpl", {"license": "Mine"}, "gpl-only"),
    "namespace": ("provider_spaced", {"import_ns": "PROVIDER"}, 4),
    "namespace_not_imported": ("provider_spaced", {}, "namespace"),
    "private": ("provider_private", {"name": "ally1"}, 6),
    "private_to_others": ("provider_private", {}, "private-symbol"),
    "not_exported": ("provider_hidden", {}, "not-exported"),
    "another_owner": ("jiffies", {}, "not-exported"),
}


@test(each=RULES)
def dlsym_obeys(rule):
    symbol, info, expected = rule
    by_stock(provider_ko).ok()
    log = by_stream(edited(**info), f"library=provider symbol={symbol}").ok().log
    name = info.get("name", "plugin")
    if isinstance(expected, str):
        assert parameter(name, "value") == "0" and f"dlsym: error[{expected}]" in log
    else:
        assert parameter(name, "value") == str(expected)
    assert int(parameter(name, "device")) == (-errno.EPERM if "license" in info else 0)
    unload(name)


@test
def dlsym_from_a_proprietary_module():
    by_stock(Elf(provider_ko).set_info("license", "Mine")).ok()
    log = by_stream(plugin_ko, "library=provider symbol=provider_first").ok().log
    assert "inherits its proprietary taint" in log
    assert parameter("plugin", "value") == "1" and "P" in attribute("plugin", "taint")
    by_stream(tenant_ko, "init_opens=provider").ok()
    fails("symbol provider_first", "error[proprietary-clash]")
    unload("tenant", "plugin")


@test
def device_counts_as_gpl_only():
    by_stock(Elf(provider_ko).set_info("license", "Mine")).ok()
    log = by_stream(plugin_ko, "device_first=1 library=provider symbol=provider_first").ok().log
    assert parameter("plugin", "device") == "0" and "error[proprietary-clash]" in log


@test
def sample():
    library = f"library={SAMPLES}/hello.ko"
    rsloader("run", SAMPLES / "opener.ko", library, says=["hello: Hello, dlsym!"])
    unload("hello")
    rsloader("run", SAMPLES / "opener.ko", "library=nonesuch", status=1, says=["no-such-module"])
