// SPDX-License-Identifier: GPL-2.0

//! Why a file is refused.

pub mod codes;
mod report;

pub use report::Report;

use crate::base::text::Text;
use core::fmt::{self, Display};

/// A value, or the fault that stood in its way.
pub type Result<T = ()> = core::result::Result<T, Fault>;

/// A positive error number of the system call interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Errno(pub i32);

#[allow(missing_docs, reason = "errno(3) describes them")]
impl Errno {
    pub const EPERM: Self = Self(1);
    pub const ENOENT: Self = Self(2);
    pub const EINTR: Self = Self(4);
    pub const ENOEXEC: Self = Self(8);
    pub const ENOMEM: Self = Self(12);
    pub const EBUSY: Self = Self(16);
    pub const EEXIST: Self = Self(17);
    pub const EINVAL: Self = Self(22);
    pub const EFBIG: Self = Self(27);
    pub const ENOPKG: Self = Self(65);
    pub const EBADMSG: Self = Self(74);
    pub const ECANCELED: Self = Self(125);
    pub const ENOKEY: Self = Self(126);
    pub const EKEYREJECTED: Self = Self(129);
}

/// A kind of fault. [`codes`] has them all.
#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// The name that programs may rely on.
    pub name: &'static str,
    /// What the stock loader returns for it, unless a kernel service gives its own error.
    pub errno: Errno,
    /// What the user should do.
    pub fix: &'static str,
}

/// One reason to refuse a file.
pub struct Fault {
    code: &'static Code,
    errno: Errno,
    facts: Text,
}

impl Fault {
    /// A fault whose `facts` name the place and the values at issue. [`fault!`] is shorter.
    #[cold]
    pub fn new(code: &'static Code, facts: fmt::Arguments<'_>) -> Self {
        Self {
            code,
            errno: code.errno,
            facts: Text::new(facts),
        }
    }

    /// The fault of a failed allocation, which itself allocates nothing.
    #[cold]
    pub fn out_of_memory() -> Self {
        Self {
            code: &codes::OUT_OF_MEMORY,
            errno: Errno::ENOMEM,
            facts: Text::default(),
        }
    }

    /// Fails if the loading process `is_killed`.
    #[inline]
    pub fn if_killed(is_killed: bool) -> Result {
        ensure!(!is_killed, INTERRUPTED, "the loading process was killed");
        Ok(())
    }

    /// The same fault with another error number.
    #[must_use]
    pub fn with_errno(self, errno: impl Into<Errno>) -> Self {
        let errno = errno.into();
        Self { errno, ..self }
    }

    /// The kind of fault.
    pub fn code(&self) -> &'static Code {
        self.code
    }

    /// The error for the caller.
    pub fn errno(&self) -> Errno {
        self.errno
    }

    /// What is wrong and where, in one line of ASCII.
    pub fn facts(&self) -> &dyn Display {
        if self.facts.is_empty() {
            &"memory ran out"
        } else {
            &self.facts
        }
    }
}

/// Two lines, the second without its line break: the facts and the fix.
impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Code { name, fix, .. } = self.code;
        write!(f, "error[{name}]: {}\nfix: {fix}", self.facts())
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl core::error::Error for Fault {}

/// Makes a [`Fault`] from the name of one of the [`codes`] and its facts, as for `format!`.
macro_rules! fault {
    ($code:ident, $($facts:tt)+) => {
        $crate::base::fault::Fault::new(
            &$crate::base::fault::codes::$code,
            format_args!($($facts)+),
        )
    };
}
pub(crate) use fault;

/// Returns a [`fault!`] from the enclosing function unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err($crate::base::fault::fault!($($fault)+));
        }
    };
}
pub(crate) use ensure;
