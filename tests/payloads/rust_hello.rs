// SPDX-License-Identifier: GPL-2.0

//! The least that a module in Rust does.

use kernel::prelude::*;

module! {
    type: Hello,
    name: "rust_hello",
    description: "Says hello",
    license: "GPL",
}

struct Hello;

impl kernel::Module for Hello {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        pr_info!("Hello\n");
        Ok(Self)
    }
}
