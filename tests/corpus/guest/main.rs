// SPDX-License-Identifier: GPL-2.0

//! Process 1 of a corpus guest: loads the modules that `/plan` lists and sends what it sees to
//! the host. It judges nothing, since an instruction costs far less on the host.
//!
//! A line of the plan is `ACTION LOADER NAME PATH[ PARAMS]`.
//! A record is `KIND NAME LENGTH\n` and its bytes.

mod system;

use std::ffi::CString;
use std::fs::{self, File, OpenOptions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::{thread, time::Duration};

const WITNESS: &str = "/sys/kernel/debug/witness";

struct Guest {
    host: BufWriter<File>,
    log: File,
    loaded: Vec<String>,
}

impl Guest {
    fn new() -> io::Result<Self> {
        system::mount(c"devtmpfs", c"/dev")?;
        system::mount(c"proc", c"/proc")?;
        system::mount(c"sysfs", c"/sys")?;
        system::mount(c"debugfs", c"/sys/kernel/debug")?;
        // A module that asks for another one must not get it from the stock loader.
        fs::write("/proc/sys/kernel/modprobe", "\n")?;

        while !Path::new("/dev/vport0p1").exists() {
            thread::sleep(Duration::from_millis(20));
        }
        let port = OpenOptions::new().write(true).open("/dev/vport0p1")?;
        let mut log = OpenOptions::new();
        log.read(true).custom_flags(system::O_NONBLOCK);
        Ok(Self {
            host: BufWriter::with_capacity(1 << 15, port),
            log: log.open("/dev/kmsg")?,
            loaded: Vec::new(),
        })
    }

    fn send(&mut self, kind: &str, name: &str, bytes: &[u8]) -> io::Result<()> {
        writeln!(self.host, "{kind} {name} {}", bytes.len())?;
        self.host.write_all(bytes)
    }

    /// Runs a step that may crash or hang, so the host learns of it first.
    fn attempt(
        &mut self,
        kind: &str,
        name: &str,
        step: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<bool> {
        self.send("begin", name, kind.as_bytes())?;
        self.host.flush()?;
        let errno = step().map_or_else(|error| error.raw_os_error().unwrap_or(-1), |()| 0);
        self.send(kind, name, errno.to_string().as_bytes())?;

        let mut line = [0; 2048];
        while let Ok(length) = self.log.read(&mut line) {
            self.send("log", name, &line[..length])?;
        }
        Ok(errno == 0)
    }

    /// Loads a module under the witness, which refuses it after a copy if `copy` is set.
    fn watch(&mut self, copy: bool, loader: &str, name: &str, request: &str) -> io::Result<()> {
        let kind = if copy { "copy" } else { "load" };
        let mut report = Vec::new();
        fs::write(format!("{WITNESS}/arm"), if copy { "1" } else { "0" })?;
        if self.attempt(kind, name, || load(loader, request, &mut report))? {
            self.loaded.push(name.to_owned());
        }
        self.send("report", name, &report)?;
        let seen = fs::read(format!("{WITNESS}/seen"))?;
        self.send(&format!("{kind}-seen"), name, &seen)
    }

    fn survey(&mut self) -> io::Result<()> {
        for name in self.loaded.clone() {
            self.send("begin", &name, b"survey")?;
            self.host.flush()?;
            let mut files = Vec::new();
            list(&Path::new("/sys/module").join(&name), &mut files)?;
            self.send("sysfs", &name, &files)?;
            if let Ok(types) = fs::read(format!("/sys/kernel/btf/{name}")) {
                let mut hasher = DefaultHasher::new();
                hasher.write(&types);
                let digest = format!("{} bytes, hash {:x}", types.len(), hasher.finish());
                self.send("btf", &name, digest.as_bytes())?;
            }
        }
        self.send("modules", "*", &fs::read("/proc/modules")?)?;
        self.send("tainted", "*", &fs::read("/proc/sys/kernel/tainted")?)?;
        self.send("ftrace", "*", &fs::read(format!("{WITNESS}/ftrace"))?)?;

        let mut symbols = BufReader::with_capacity(1 << 16, File::open("/proc/kallsyms")?);
        let mut of_modules = Vec::new();
        while symbols.read_until(b'\n', &mut of_modules)? > 0 && !of_modules.ends_with(b"]\n") {
            of_modules.clear();
        }
        symbols.read_to_end(&mut of_modules)?;
        self.send("kallsyms", "*", &of_modules)
    }
}

fn load(loader: &str, request: &str, report: &mut Vec<u8>) -> io::Result<()> {
    let (path, params) = request.split_once(' ').unwrap_or((request, ""));
    let c_params = CString::new(params)?;
    let mut file = File::open(path)?;
    let device = || OpenOptions::new().write(true).open("/dev/rsloader");
    match loader {
        "stock" => system::finit_module(&file, &c_params, path.ends_with(".xz")),
        "ioctl" => system::rsloader_load(&device()?, &file, &c_params, report),
        "stream" => {
            let mut device = device()?;
            if !params.is_empty() {
                writeln!(device, "params: {params}")?;
            }
            io::copy(&mut file, &mut device)?;
            system::close(device)
        }
        _ => panic!("no loader is named {loader}"),
    }
}

/// A module that has just gone may drop its references only after a grace period.
fn unload(name: &str) -> io::Result<()> {
    for _ in 0..50 {
        match system::delete_module(name) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                thread::sleep(Duration::from_millis(100));
            }
            result => return result,
        }
    }
    system::delete_module(name)
}

/// Appends a line for each entry below `folder`: path, mode, and contents or target.
fn list(folder: &Path, out: &mut Vec<u8>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, metadata) = (entry.path(), entry.metadata()?);
        let contents = if metadata.is_symlink() {
            Ok(fs::read_link(&path)?.into_os_string().into_encoded_bytes())
        } else if metadata.is_file() && metadata.mode() & 0o400 != 0 {
            fs::read(&path)
        } else {
            Ok(Vec::new())
        };
        let contents = contents.unwrap_or_else(|error| error.to_string().into_bytes());
        let (name, mode) = (path.display(), metadata.mode());
        writeln!(out, "{name}\t{mode:o}\t{}", contents.escape_ascii())?;
        // A driver with a slash in its name makes its folder unreadable.
        if let Some(Err(error)) = metadata.is_dir().then(|| list(&path, out)) {
            writeln!(out, "{name}/\t\t{error}")?;
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut guest = Guest::new()?;
    for line in fs::read_to_string("/plan")?.lines() {
        match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["tool", _, name, request] => {
                guest.attempt("tool", name, || load("stock", request, &mut Vec::new()))?;
            }
            ["drop", _, name, _] => {
                guest.attempt("tool", name, || system::delete_module(name))?;
            }
            ["copy", loader, name, request] => guest.watch(true, loader, name, request)?,
            ["load", loader, name, request] => guest.watch(false, loader, name, request)?,
            _ => panic!("bad line in the plan: {line}"),
        }
    }
    guest.survey()?;
    while let Some(name) = guest.loaded.pop() {
        guest.attempt("unload", &name, || unload(&name))?;
    }
    guest.send("end", "*", b"")?;
    guest.host.flush()?;
    // The host ends the guest; process 1 must not exit.
    loop {
        thread::park();
    }
}
