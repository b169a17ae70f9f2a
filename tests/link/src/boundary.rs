// SPDX-License-Identifier: GPL-2.0

//! What safe code cannot do with a [`Linked`](rsloader_link::Linked).
//!
//! It owns the environment, and lends out nothing that can be changed:
//!
//! ```
//! # use rsloader_link::{Environment, Linked};
//! fn read<'a, E: Environment<'a>>(linked: &Linked<'a, E>) -> (&'a [u8], Option<u64>) {
//!     (linked.environment().file(), linked.info().entry.init)
//! }
//! ```
//!
//! So nobody can replace an address,
//!
//! ```compile_fail,E0594
//! # use rsloader_link::{Environment, Linked};
//! fn redirect<'a, E: Environment<'a>>(linked: &mut Linked<'a, E>) {
//!     linked.info().entry.init = Some(0x1000);
//! }
//! ```
//!
//! write to the memory,
//!
//! ```compile_fail,E0596
//! # use rsloader_link::{Environment, Linked};
//! fn scribble<'a, E: Environment<'a>>(linked: &mut Linked<'a, E>) {
//!     linked.environment().image();
//! }
//! ```
//!
//! exchange it for another's,
//!
//! ```compile_fail,E0616
//! # use rsloader_link::{Environment, Linked};
//! fn exchange<'a, E: Environment<'a>>(linked: &mut Linked<'a, E>, other: E) {
//!     linked.environment = other;
//! }
//! ```
//!
//! or make one without `link`:
//!
//! ```compile_fail,E0451
//! # use rsloader_link::{Environment, Linked, LoadInfo};
//! fn forge<'a, E: Environment<'a>>(environment: E, info: LoadInfo<'a>) -> Linked<'a, E> {
//!     Linked { environment, info }
//! }
//! ```
