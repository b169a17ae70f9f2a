// SPDX-License-Identifier: GPL-2.0

//! usage: scale
//!
//! Links generated modules of 1 to 10 times the size of an LTO build of amdgpu, and prints the CPU time
//! and the peak memory of each link.

use object::elf::{R_X86_64_64, R_X86_64_PC32, R_X86_64_PLT32};
use object::write::{Object, Relocation, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind};
use object::{SymbolFlags, SymbolKind, SymbolScope};
use rsloader_link_tests::fixture;
use std::error::Error;
use std::time::Duration;

/// Half of them hold the relocations of the others.
const SECTIONS: usize = 79_000;
const SYMBOLS: usize = 100_000;
/// With a call site for each, and an ORC entry and a pointer for each function, there are a million
/// relocations.
const CALLS_IN_A_FUNCTION: usize = 4;
const FUNCTION_SIZE: usize = 16 + 5 * CALLS_IN_A_FUNCTION;

fn generate(scale: usize) -> object::write::Result<Vec<u8>> {
    let mut file = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let mut add = |name: &str, kind| file.add_section(Vec::new(), name.into(), kind);
    let [info, sites, ips, orcs, pointers] = [
        ".modinfo",
        ".call_sites",
        ".orc_unwind_ip",
        ".orc_unwind",
        ".rodata",
    ]
    .map(|name| add(name, SectionKind::ReadOnlyData));
    let texts: Vec<_> = (0..SECTIONS * scale / 2)
        .map(|number| add(&format!(".text.{number}"), SectionKind::Text))
        .collect();
    file.append_section_data(info, b"license=GPL\0name=large\0", 1);
    let mut code = vec![0x90; 16];
    code.extend([0xe8, 0, 0, 0, 0].repeat(CALLS_IN_A_FUNCTION));
    let mut functions = Vec::new();
    for (number, &text) in texts.iter().cycle().take(SYMBOLS * scale).enumerate() {
        let value = file.append_section_data(text, &code, 1) + 16;
        let symbol = file.add_symbol(Symbol {
            name: format!("function_{number}").into(),
            value,
            size: (FUNCTION_SIZE - 16) as u64,
            kind: SymbolKind::Text,
            scope: SymbolScope::Linkage,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
        functions.push((text, value, symbol));
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let relocation = |offset, symbol, addend, r_type| Relocation {
        offset,
        symbol,
        addend,
        flags: RelocationFlags::Elf { r_type },
    };
    for &(text, value, symbol) in &functions {
        for call in (0..CALLS_IN_A_FUNCTION as u64).map(|number| 5 * number) {
            let (.., callee) = functions[rng.usize(..functions.len())];
            file.add_relocation(
                text,
                relocation(value + call + 1, callee, -4, R_X86_64_PLT32),
            )?;
            let entry = file.append_section_data(sites, &[0; 4], 1);
            file.add_relocation(sites, relocation(entry, symbol, call as i64, R_X86_64_PC32))?;
        }
        let entry = file.append_section_data(ips, &[0; 4], 1);
        file.add_relocation(ips, relocation(entry, symbol, 0, R_X86_64_PC32))?;
        file.append_section_data(orcs, &[8, 0x20], 1);
        let entry = file.append_section_data(pointers, &[0; 8], 1);
        file.add_relocation(pointers, relocation(entry, symbol, 0, R_X86_64_64))?;
    }
    file.write()
}

/// A figure of /proc/self/status, in MiB.
fn memory(key: &str) -> Result<f64, Box<dyn Error>> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(key));
    let figure = line.and_then(|line| line.split_whitespace().next());
    Ok(figure.ok_or("no such figure")?.parse::<f64>()? / 1024.0)
}

fn cpu_time() -> Result<Duration, Box<dyn Error>> {
    // The figure is brought up to date when the thread passes through the scheduler.
    std::thread::yield_now();
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    let running = figures.split(' ').next().ok_or("no such figure")?;
    Ok(Duration::from_nanos(running.parse()?))
}

/// Runs in a process of its own, whose peak memory is then that of the link.
fn measure(scale: f64, path: &str) -> Result<(), Box<dyn Error>> {
    let (kernel, file) = (fixture::kernel(), std::fs::read(path)?);
    let before = memory("VmRSS:")?;
    let link = || -> Result<Duration, Box<dyn Error>> {
        let start = cpu_time()?;
        kernel.link(&file).map_err(|report| report.to_string())?;
        Ok(cpu_time()? - start)
    };
    let mut best = link()?;
    let peak = memory("VmHWM:")? - before;
    for _ in 0..4 {
        best = best.min(link()?);
    }
    let (size, time) = (file.len() >> 20, best.as_secs_f64() * 1000.0);
    let (unit_time, unit_peak) = (time / scale, peak / scale);
    println!("{scale:5} {size:8} {time:8.0} {unit_time:8.1} {peak:8.0} {unit_peak:8.1}");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    if let [_, scale, path] = &std::env::args().collect::<Vec<_>>()[..] {
        return measure(scale.parse()?, path);
    }
    println!("scale file MiB       ms ms/scale      MiB MiB/scale");
    for scale in [1, 2, 5, 10] {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, generate(scale)?)?;
        let mut child = std::process::Command::new(std::env::current_exe()?);
        if !child
            .arg(scale.to_string())
            .arg(file.path())
            .status()?
            .success()
        {
            return Err("the link failed".into());
        }
    }
    Ok(())
}
