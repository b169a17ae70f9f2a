// SPDX-License-Identifier: GPL-2.0

//! Loading the objects of a finished upload, in order.

use crate::kernel::contents::Contents;
use crate::kernel::module::Published;
use crate::kernel::uapi::Phase;
use crate::kernel::Kernel;
use crate::link::stream::{check_after_packed, split_object, split_params, Format};
use crate::load::{self, gates, unpack::unpack, Attempt, Request, Runner};
use kernel::prelude::*;

/// A stream's objects, each with its parameters.
struct Objects {
    upload: Contents,
    /// How much of the upload is used up.
    position: usize,
    /// What the last compressed item held, and how much of that is used up.
    unpacked: Option<(Contents, usize)>,
}

/// Loads the objects in `upload`, and stops at the first that fails.
pub(super) fn load(kernel: &Kernel, upload: Contents, runner: Runner) -> Result {
    let mut remaining = Some(Objects {
        upload,
        position: 0,
        unpacked: None,
    });
    while let Some(mut objects) = remaining.take() {
        let mut attempt = Attempt::new(false)?;
        let prepared = objects.prepare_next(kernel, &mut attempt);
        // The last init runs with the upload already freed.
        remaining = Some(objects).filter(Objects::has_more);
        let result = prepared.and_then(|module| {
            module.map_or(Ok(()), |module| load::start(module, runner, &mut attempt))
        });
        attempt.conclude(result, false)?;
    }
    Ok(())
}

impl Objects {
    fn has_more(&self) -> bool {
        self.unpacked.is_some() || self.position < self.upload.len()
    }

    fn prepare_next<'k>(
        &mut self,
        kernel: &'k Kernel,
        attempt: &mut Attempt,
    ) -> crate::link::Result<Option<Published<'k>>> {
        let mut request = Request::default();
        let mut rest = self.upload.get(self.position..).unwrap_or_default();
        let mut unpacked = self.unpacked.take();
        if unpacked.is_none() {
            if Format::of(rest) == Some(Format::Params) {
                (request.params, rest) = split_params(rest)?;
            }
            if let Some(Format::Packed(compression)) = Format::of(rest) {
                attempt.enter(Phase::Unpack);
                let contents;
                (contents, rest) = unpack(kernel, compression, rest)?;
                check_after_packed(rest, true)?;
                unpacked = Some((contents, 0));
            }
        }
        let image;
        match &mut unpacked {
            Some((contents, position)) => {
                (image, _) = split_object(contents.get(*position..).unwrap_or_default());
                *position += image.len();
            }
            None => (image, rest) = split_object(rest),
        }

        attempt.enter(Phase::Admit);
        gates::streamed(kernel, image)?;
        let module = load::prepare(kernel, image, request, attempt)?;
        self.position = self.upload.len() - rest.len();
        self.unpacked = unpacked.filter(|(contents, position)| *position < contents.len());
        Ok(module)
    }
}
