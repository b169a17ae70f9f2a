// SPDX-License-Identifier: GPL-2.0

//! Whether a module can be at work while its count of references is zero.
//!
//! A mounted filesystem is counted. A network interface, a firewall hook or a timer is not, and the
//! kernel keeps no list of such things by module. So this goes by the module's imports, and takes
//! any registration for an uncounted one unless it is known to be otherwise.

/// Whatever else a filesystem sets going belongs to its mounts.
const FILESYSTEM: &[u8] = b"register_filesystem";

/// The beginnings of the registrations whose users hold a reference, or that have no users.
const COUNTED: &[&[u8]] = &[
    b"__asan_register_globals",
    b"__register_chrdev",
    b"__register_nls",
    b"crypto_register_",
    b"dm_register_target",
    b"misc_register",
    b"nft_register_expr",
    b"proto_register",
    b"register_chrdev_region",
    b"register_pernet_",
    b"register_qdisc",
    b"register_tcf_proto_ops",
    b"sock_register",
    b"tcp_register_congestion_control",
    b"tty_register_ldisc",
    b"xt_register_",
];

/// The beginnings of other ways to offer a service that nobody counts.
const UNCOUNTED: &[&[u8]] = &[
    b"add_disk",
    b"dev_add_",
    b"device_add",
    b"device_create",
    b"inet6_add_",
    b"inet_add_",
    b"sock_create",
    b"udp_sock_create",
];

/// The beginnings of the ways to have code called later. A driver uses them for its devices.
const BACKGROUND: &[&[u8]] = &[
    b"__cpuhp_setup_state",
    b"add_timer",
    b"devm_request_threaded_irq",
    b"hrtimer_start",
    b"kthread_create",
    b"mod_delayed_work",
    b"mod_timer",
    b"queue_delayed_work",
    b"queue_work",
    b"request_threaded_irq",
];

/// The first of a module's `imports` by which it may work uncounted. Whether a driver is bound to a
/// device is for the caller to see.
pub fn uncounted<'a>(mut imports: impl Iterator<Item = &'a [u8]> + Clone) -> Option<&'a [u8]> {
    if imports.clone().any(|name| name == FILESYSTEM) {
        return None;
    }
    let is_driver = imports.clone().any(registers_driver);
    imports.find(|name| {
        let is_among = |list: &[&[u8]]| list.iter().any(|start| name.starts_with(start));
        (registers(name) && !registers_driver(name) && !is_among(COUNTED))
            || is_among(UNCOUNTED)
            || (is_among(BACKGROUND) && !is_driver)
    })
}

fn has(name: &[u8], word: &[u8]) -> bool {
    name.windows(word.len()).any(|part| part == word)
}

/// Rust's bindings call it a `Registration`.
fn registers(name: &[u8]) -> bool {
    has(name, b"egist") && !has(name, b"unregist") && !has(name, b"deregist")
}

/// Whether it registers a driver on a bus, whose devices sysfs shows.
fn registers_driver(name: &[u8]) -> bool {
    const BUSES: &[&[u8]] = &[
        b"__auxiliary_driver_register",
        b"__hid_register_driver",
        b"__pci_register_driver",
        b"__platform_driver_register",
        b"__register_virtio_driver",
        b"__serio_register_driver",
        b"__spi_register_driver",
        b"i2c_register_driver",
        b"usb_register_driver",
    ];
    BUSES.contains(&name)
}
