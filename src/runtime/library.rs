// SPDX-License-Identifier: GPL-2.0

//! `dlopen` and `dlsym`.

use super::Runtime;
use crate::base::fault::{codes, ensure, fault, Result};
use crate::base::prelude::*;
use crate::kernel::client::{Client, Symbol};
use crate::kernel::module::{Entry, ModuleList, Wait};
use crate::kernel::sys::file::ModuleFile;
use crate::kernel::{sys::task, Kernel};
use crate::link::object::Name;
use crate::load::{self, gates, log, Attempt, Level, Request, Runner};
use kernel::prelude::CStr;
use kernel::sync::Arc;

/// The value of `result`. If it has none, the log says why the client's `call` fails.
pub(super) fn explained<T>(client: &Client, call: &str, result: Result<T>) -> Option<T> {
    let explain = |fault| {
        log(
            Some(client.name()),
            Level::Info,
            format_args!("{call}: {fault}"),
        )
    };
    result.map_err(explain).ok()
}

/// Opens the module `wanted`, which is a name or a path, and returns its handle.
pub(super) fn open(runtime: &Arc<Runtime>, client: &Client, wanted: &CStr) -> Result<usize> {
    let kernel = &runtime.kernel;
    let name = match wanted.to_bytes() {
        [b'/', ..] => load_file(runtime, wanted)?,
        name => Name::new(name, usize::MAX)?,
    };
    ensure!(
        !Name::is_like(name.as_bytes(), client.name().as_bytes()),
        NO_SUCH_MODULE,
        "a module cannot open itself: it could never be unloaded"
    );
    if find(&kernel.modules(), name).is_none() {
        may_load()?;
        kernel.request_module(name);
    }
    let is_settled = |list: &ModuleList<'_>| find(list, name).is_none_or(Entry::is_settled);
    // The list shows what came of it.
    let _ = kernel.wait_for_modules(Wait::Limited, is_settled);

    let list = kernel.modules();
    let entry = find(&list, name).ok_or_else(|| {
        fault!(
            NO_SUCH_MODULE,
            "{name} is not loaded, and kernel.modprobe has not loaded it"
        )
    })?;
    let handle = client.open(entry)?;
    handle.ok_or_else(|| {
        fault!(
            PROVIDER_BUSY,
            "{name} is still in its init, or it or the caller is being unloaded"
        )
    })
}

/// The end of a load waits for all asynchronous functions, and so would wait for its caller.
fn may_load() -> Result {
    ensure!(
        !task::is_asynchronous(),
        NO_SUCH_MODULE,
        "an asynchronous function or probe can open only a loaded module, by its name"
    );
    Ok(())
}

fn find<'l>(list: &'l ModuleList<'_>, name: Name) -> Option<Entry<'l>> {
    let mut entries = list.entries();
    entries.find(|entry| Name::is_like(entry.name(), name.as_bytes()))
}

/// Loads the file at `path` through all the gates, unless its module is loaded, and names that.
fn load_file(runtime: &Arc<Runtime>, path: &CStr) -> Result<Name> {
    may_load()?;
    let kernel = &runtime.kernel;
    let request = Request {
        autoclean: true,
        // The other load may be waiting for the caller.
        wait: Wait::Limited,
        // So that modules that open each other do not share one stack.
        runner: Runner::Kthread,
        ..Request::default()
    };
    let mut attempt = Attempt::new(false)?;
    let result = runtime.load(&mut attempt, |attempt| {
        gates::caller(kernel, task::Syscall::FinitModule)?;
        let image = load::read(kernel, &ModuleFile::at(path)?, attempt)?;
        load::prepare(kernel, &image, request, attempt)
    });
    let is_shared = matches!(&result, Err(fault) if *fault.code() == codes::ALREADY_LOADED);
    let is_there = is_shared || runtime.conclude(&mut attempt, result, false).is_ok();
    attempt.name.filter(|_| is_there).ok_or_else(|| {
        let path = Escaped(path.to_bytes());
        fault!(NO_SUCH_MODULE, "{path} is refused, as the lines above say")
    })
}

/// The address of the export `name` of the module that `client` has open as `handle`.
pub(super) fn symbol(
    kernel: &Kernel,
    client: &Client,
    handle: usize,
    name: &[u8],
) -> Result<Symbol> {
    let list = kernel.modules();
    let module = client.opened(handle, &list);
    let module = module.ok_or_else(|| fault!(NO_SUCH_MODULE, "the handle is not open"))?;
    let was_proprietary = client.is_proprietary();
    let symbol = client.take(module, name)?.ok_or_else(|| {
        let (module, name) = (Escaped(module.name()), SymbolName(name));
        fault!(NOT_EXPORTED, "{module} does not export {name}")
    })?;
    if client.is_proprietary() && !was_proprietary {
        let module = Escaped(module.name());
        log(
            Some(client.name()),
            Level::Warning,
            format_args!(
                "note: the module takes a symbol from {module}, and inherits its proprietary taint"
            ),
        );
    }
    Ok(symbol)
}
