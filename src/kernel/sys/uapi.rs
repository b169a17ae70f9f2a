// SPDX-License-Identifier: GPL-2.0

//! `<linux/rsloader.h>`.

pub(crate) use crate::kernel::bindings::{
    rsloader_keep as KeepArguments, rsloader_load as LoadArguments,
    rsloader_sweep as SweepArguments, RSLOADER_AUTOCLEAN as AUTOCLEAN,
    RSLOADER_COMPRESSED_FILE as COMPRESSED_FILE, RSLOADER_DRY_RUN as DRY_RUN,
    RSLOADER_IGNORE_MODVERSIONS as IGNORE_MODVERSIONS, RSLOADER_IGNORE_VERMAGIC as IGNORE_VERMAGIC,
    RSLOADER_KEEP_COMMAND as KEEP, RSLOADER_LOAD_COMMAND as LOAD,
    RSLOADER_LOAD_IN_TURN_COMMAND as LOAD_IN_TURN, RSLOADER_SWEEP_COMMAND as SWEEP,
};

use crate::kernel::bindings;

/// A part of a load that is timed.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Phase {
    Read = bindings::RSLOADER_PHASE_READ,
    Unpack = bindings::RSLOADER_PHASE_UNPACK,
    Admit = bindings::RSLOADER_PHASE_ADMIT,
    Parse = bindings::RSLOADER_PHASE_PARSE,
    Resolve = bindings::RSLOADER_PHASE_RESOLVE,
    Link = bindings::RSLOADER_PHASE_LINK,
    Register = bindings::RSLOADER_PHASE_REGISTER,
    Init = bindings::RSLOADER_PHASE_INIT,
}

/// Nanoseconds for each [`Phase`].
pub(crate) type PhaseTimes = [u64; bindings::RSLOADER_PHASES as usize];

// SAFETY: The struct is integers alone.
unsafe impl kernel::transmute::FromBytes for LoadArguments {}
// SAFETY: It has no padding, so that 32-bit programs lay it out the same.
unsafe impl kernel::transmute::AsBytes for LoadArguments {}
// SAFETY: The struct is integers alone.
unsafe impl kernel::transmute::FromBytes for SweepArguments {}
// SAFETY: It has no padding either.
unsafe impl kernel::transmute::AsBytes for SweepArguments {}
// SAFETY: The struct is bytes alone.
unsafe impl kernel::transmute::FromBytes for KeepArguments {}
