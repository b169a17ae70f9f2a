// SPDX-License-Identifier: GPL-2.0

//! What a check finds, and how that is told.

use super::Checker;
use crate::base::fault::{codes, Code, Fault};
use crate::base::prelude::*;
use core::fmt::{Arguments, Display};

/// What is wrong with an address in a table. Unlike a fault, it costs nothing to make.
#[derive(Clone, Copy)]
pub struct Flaw {
    code: &'static Code,
    what: &'static str,
    address: u64,
    problem: &'static str,
}

/// The result of a check.
pub type Checked<T = ()> = core::result::Result<T, Flaw>;

impl Flaw {
    /// "`what`, at `address`, `problem`".
    pub fn new(what: &'static str, address: u64, problem: &'static str) -> Self {
        Self {
            code: &codes::BAD_TABLE,
            what,
            address,
            problem,
        }
    }

    pub(crate) fn with_code(self, code: &'static Code) -> Self {
        Self { code, ..self }
    }
}

/// Returns a [`Flaw`] from the enclosing function unless the condition holds.
macro_rules! require {
    ($condition:expr, $what:expr, $address:expr, $problem:expr $(, $code:ident)?) => {
        if !$condition {
            return Err($crate::link::tables::Flaw::new($what, $address, $problem)
                $(.with_code(&$crate::base::fault::codes::$code))?);
        }
    };
}
pub(crate) use require;

impl<'c> Checker<'c> {
    /// An address for people, which does not give away where the kernel is.
    pub(crate) fn place(&self, address: u64) -> impl Display + use<'_, 'c> {
        written(move |f| {
            let own = self.layout.outputs().iter().find_map(|output| {
                Some((output.name, self.whole(output.span).offset_of(address)?))
            });
            let import = self.import_around(address).and_then(|import| {
                let (symbol, _) = self.object.symbols.get(import.symbol)?;
                Some((self.object.symbols.name(symbol), address - import.address))
            });
            match (own, import) {
                (Some((name, offset)), _) => write!(f, "{}+{offset:#x}", Escaped(name)),
                (_, Some((name, 0))) => SymbolName(name).fmt(f),
                (_, Some((name, offset))) => write!(f, "{}+{offset:#x}", SymbolName(name)),
                _ if address == 0 => f.write_str("NULL"),
                _ => f.write_str("an address in no section"),
            }
        })
    }

    /// A flaw as a fault whose facts begin with `context`.
    pub(crate) fn fault(&self, context: Arguments<'_>, flaw: Flaw) -> Fault {
        let (what, place, problem) = (flaw.what, self.place(flaw.address), flaw.problem);
        Fault::new(
            flaw.code,
            format_args!("{context}{what}, at {place}, {problem}"),
        )
    }
}
