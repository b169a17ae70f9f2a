// SPDX-License-Identifier: GPL-2.0

//! The ioctls from user space, as `include/uapi/linux/rsloader.h` declares them.

use super::request::Request;
use rustix::ioctl::{Opcode, Setter, Updater, opcode};
use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd};

/// `RSLOADER_IGNORE_MODVERSIONS`.
pub const IGNORE_MODVERSIONS: u32 = 1 << 0;
/// `RSLOADER_IGNORE_VERMAGIC`.
pub const IGNORE_VERMAGIC: u32 = 1 << 1;
/// `RSLOADER_DRY_RUN`.
pub const DRY_RUN: u32 = 1 << 16;
/// `RSLOADER_AUTOCLEAN`.
pub const AUTOCLEAN: u32 = 1 << 17;

/// `enum rsloader_phase`.
pub const PHASES: [&str; 8] = [
    "read", "unpack", "admit", "parse", "resolve", "link", "register", "init",
];

const LOAD: Opcode = opcode::read_write::<Request>(0xb9, 0x40);
const SWEEP: Opcode = opcode::read_write::<Sweep>(0xb9, 0x41);
const KEEP: Opcode = opcode::write::<Keep>(0xb9, 0x42);
const LOAD_IN_TURN: Opcode = opcode::read_write::<InTurn>(0xb9, 0x43);

/// `struct rsloader_load_in_turn`.
#[repr(C)]
struct InTurn {
    load: Request,
    turn: i32,
    reserved: u32,
}

/// `struct rsloader_sweep`.
#[repr(C, align(8))]
struct Sweep {
    busy: u64,
    report: u64,
    report_size: u32,
    report_length: u32,
}

/// `struct rsloader_keep`.
type Keep = [u8; 64];

/// What the device answered.
pub struct Reply {
    /// The result of the call.
    pub result: rustix::io::Result<()>,
    /// The length of the whole report, which may exceed the buffer's.
    pub report_length: usize,
    /// The nanoseconds of each of the [`PHASES`].
    pub phase_ns: [u64; PHASES.len()],
}

/// Asks `device` to load `file`, and to explain itself in `report`. With a `turn`, the load waits
/// for a byte from that pipe.
pub fn load(
    device: BorrowedFd<'_>,
    file: BorrowedFd<'_>,
    params: &CStr,
    flags: u32,
    turn: Option<BorrowedFd<'_>>,
    report: &mut [u8],
) -> Reply {
    let mut request = InTurn {
        load: Request::new(file, params, flags, report),
        turn: turn.map_or(-1, |turn| turn.as_raw_fd()),
        reserved: 0,
    };
    // SAFETY: Both codes are this device's alone, and take these structs. The kernel writes the
    // struct and at most `report_size` bytes of `report`, and reads `params` up to its NUL. All
    // three are borrowed until it returns.
    let result = unsafe {
        match turn {
            Some(_) => rustix::ioctl::ioctl(device, Updater::<LOAD_IN_TURN, _>::new(&mut request)),
            None => rustix::ioctl::ioctl(device, Updater::<LOAD, _>::new(&mut request.load)),
        }
    };
    Reply {
        result,
        report_length: request.load.report_length as usize,
        phase_ns: request.load.phase_ns,
    }
}

/// Has `device` judge the marked modules. Returns the length of the whole report.
pub fn sweep(device: BorrowedFd<'_>, report: &mut [u8]) -> rustix::io::Result<usize> {
    let mut sweep = Sweep {
        busy: 0,
        report: report.as_mut_ptr().expose_provenance() as u64,
        report_size: u32::try_from(report.len()).unwrap_or(u32::MAX),
        report_length: 0,
    };
    // SAFETY: As in `load`, for a `Sweep`.
    unsafe { rustix::ioctl::ioctl(device, Updater::<SWEEP, _>::new(&mut sweep)) }?;
    Ok(sweep.report_length as usize)
}

/// Has `device` take the mark off the module `name`.
pub fn keep(device: BorrowedFd<'_>, name: &[u8]) -> rustix::io::Result<()> {
    let name: Keep = std::array::from_fn(|at| name.get(at).copied().unwrap_or(0));
    // SAFETY: `KEEP` is this device's alone, and only reads a `Keep`.
    unsafe { rustix::ioctl::ioctl(device, Setter::<KEEP, _>::new(name)) }
}
