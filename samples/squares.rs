// SPDX-License-Identifier: GPL-2.0

//! A module in Rust: `cat squares.o > /dev/rsloader`.

use kernel::prelude::*;

module! {
    type: Squares,
    name: "squares",
    description: "Keeps a few squares while it is loaded",
    license: "GPL",
}

struct Squares(KVec<u32>);

impl kernel::Module for Squares {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let mut squares = KVec::new();
        for number in 1..=4 {
            squares.push(number * number, GFP_KERNEL)?;
        }
        pr_info!("Hello from Rust: {squares:?}\n");
        Ok(Self(squares))
    }
}

impl Drop for Squares {
    fn drop(&mut self) {
        pr_info!("Goodbye: their sum was {}\n", self.0.iter().sum::<u32>());
    }
}
