// SPDX-License-Identifier: GPL-2.0

//! What the fuzz targets share.

use rsloader_link::arch::{Arch, Arm64};
use rsloader_link::elf::Elf;
use rsloader_link_tests::fixture;
use rsloader_link_tests::kernel::Kernel;
use rsloader_link_tests::mutate::{Mutator, Scope};
use std::sync::LazyLock;

fn real_kernel() -> Kernel {
    let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("${name} is not set"));
    let vmlinux = std::fs::read(variable("VMLINUX")).expect("a kernel at $VMLINUX");
    let mut kernel = Kernel::new(&vmlinux, variable("VERMAGIC").as_bytes());
    kernel.special.insert(b"hiddensealed", None);
    kernel.special.insert(b"hidden_one", None);
    if !is_arm64(&Elf::parse(&vmlinux).expect("an ELF file")) {
        return kernel;
    }
    kernel.arch = Box::new(Arm64 {
        cpu_capabilities: 256,
        ..fixture::ARM64_KERNEL
    });
    kernel
}

fn is_arm64(elf: &Elf<'_>) -> bool {
    elf.header().e_machine == fixture::ARM64_KERNEL.machine()
}

/// The mock kernel has the tables that Debian's lacks. This one also has symbol versions.
fn mock_kernel() -> Kernel {
    let mut kernel = fixture::kernel();
    kernel.config.modversions = true;
    kernel.special.insert(b"printk", None);
    kernel
}

/// The kernel that `file` was most likely built for. Each mock one's fixture has a section that
/// Debian's modules lack.
pub fn kernel_for(file: &[u8]) -> &'static Kernel {
    static KERNELS: LazyLock<[Kernel; 3]> =
        LazyLock::new(|| [mock_kernel(), fixture::arm64_kernel(), real_kernel()]);
    let [mock, mock_arm64, real] = &*KERNELS;
    match Elf::parse(file) {
        Ok(elf) if elf.find(b".text.erratum").is_some() => mock_arm64,
        Ok(elf) if elf.find(b".cfi_sites").is_none() => real,
        _ => mock,
    }
}

/// Changes fields of the first `size` bytes of `data`, or now and then leaves them to libFuzzer.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let mut file = data[..size].to_vec();
    if rng.u8(..4) == 0 || Elf::parse(&file).is_err() {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    Mutator::new(&file, Scope::Anything).mutate(&mut file, &mut rng);
    file.truncate(max_size);
    data[..file.len()].copy_from_slice(&file);
    file.len()
}
