// SPDX-License-Identifier: GPL-2.0

//! Unformed the objects of a finished upload, in order.

use crate::base::buffer::Buffer;
use crate::kernel::sys::pages::Contents;
use crate::kernel::sys::uapi::Phase;
use crate::kernel::Kernel;
use crate::load::{self, gates, unpack::unpack, Attempt, Prepared, Request, Runner};
use crate::runtime::Runtime;
use crate::unpack::{check_after_packed, split_object, split_params, Format};
use kernel::prelude::*;
use kernel::sync::Arc;

/// Bytes, and how many of them are left to use. They are freed as soon as none are.
#[derive(Default)]
struct Unread(Option<(Contents, usize)>);

impl Unread {
    fn all(contents: Contents) -> Self {
        let len = contents.len();
        Self(Some((contents, len)))
    }

    fn remains(&self) -> bool {
        self.0.is_some()
    }

    fn rest(&self) -> &[u8] {
        let rest = self
            .0
            .as_ref()
            .and_then(|(all, left)| all.get(all.len() - left..));
        rest.unwrap_or_default()
    }

    /// Uses up all but the last `left` bytes of the rest.
    fn leave(&mut self, left: usize) {
        self.0 = self
            .0
            .take()
            .filter(|_| left > 0)
            .map(|(all, _)| (all, left));
    }
}

/// A stream's objects, each with its parameters.
struct Objects {
    upload: Unread,
    /// What the last compressed item held. It comes before the rest of the upload.
    unpacked: Unread,
}

/// Loads the objects in `upload`, and stops at the first that fails.
pub(super) fn load(runtime: &Arc<Runtime>, upload: Contents, runner: Runner) -> Result {
    let mut objects = Objects {
        upload: Unread::all(upload),
        unpacked: Unread::default(),
    };
    while objects.has_more() {
        let mut attempt = Attempt::new(false)?;
        let result = runtime.load(&mut attempt, |attempt| {
            objects.prepare_next(&runtime.kernel, runner, attempt)
        });
        runtime.conclude(&mut attempt, result, false)?;
    }
    Ok(())
}

impl Objects {
    fn has_more(&self) -> bool {
        self.unpacked.remains() || self.upload.remains()
    }

    fn prepare_next<'k>(
        &mut self,
        kernel: &'k Kernel,
        runner: Runner,
        attempt: &mut Attempt,
    ) -> crate::link::Result<Option<Prepared<'k>>> {
        let mut params = Buffer::new();
        if !self.unpacked.remains() {
            if Format::of(self.upload.rest()) == Some(Format::Params) {
                let (line, rest) = split_params(self.upload.rest())?;
                let left;
                (params, left) = (Buffer::copied(line)?, rest.len());
                self.upload.leave(left);
            }
            if let Some(Format::Packed(compression)) = Format::of(self.upload.rest()) {
                attempt.enter(Phase::Unpack);
                let (contents, rest) = unpack(kernel, compression, self.upload.rest())?;
                check_after_packed(rest, true)?;
                let left = rest.len();
                self.upload.leave(left);
                self.unpacked = Unread::all(contents);
            }
        }
        let source = match self.unpacked.remains() {
            true => &mut self.unpacked,
            false => &mut self.upload,
        };
        let (image, rest) = split_object(source.rest());
        let request = Request {
            params: &params,
            runner,
            ..Request::default()
        };
        let left = rest.len();

        attempt.enter(Phase::Admit);
        gates::streamed(kernel, image)?;
        let module = load::prepare(kernel, image, request, attempt)?;
        source.leave(left);
        Ok(module)
    }
}
