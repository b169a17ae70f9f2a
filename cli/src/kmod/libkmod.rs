// SPDX-License-Identifier: GPL-2.0

//! The few calls of libkmod's that the command makes. None of them loads or runs anything.

use crate::file::normal_name;
use std::cell::RefCell;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::{self, NonNull};

/// `KMOD_PROBE_IGNORE_COMMAND`.
pub const IGNORE_COMMAND: c_uint = 0x4;
/// `KMOD_PROBE_APPLY_BLACKLIST`.
pub const APPLY_BLACKLIST: c_uint = 0x2_0000;
/// `KMOD_PROBE_IGNORE_LOADED | KMOD_PROBE_DRY_RUN | KMOD_PROBE_APPLY_BLACKLIST_ALIAS_ONLY`.
const LIST_ALL: c_uint = 0x8 | 0x10 | 0x4_0000;
/// `KMOD_MODULE_BUILTIN`.
const BUILTIN: c_int = 0;

type Handle = NonNull<c_void>;
type List = Option<Handle>;

// By its soname, so that building takes no development package.
#[link(name = "libkmod.so.2", modifiers = "+verbatim")]
unsafe extern "C" {
    fn kmod_new(folder: *const c_char, configs: *const *const c_char) -> Option<Handle>;
    fn kmod_unref(context: Handle) -> Option<Handle>;
    fn kmod_load_resources(context: Handle) -> c_int;
    fn kmod_set_log_priority(context: Handle, priority: c_int);
    fn kmod_list_next(list: List, entry: Handle) -> List;
    fn kmod_module_new_from_lookup(context: Handle, alias: *const c_char, to: &mut List) -> c_int;
    fn kmod_module_new_from_path(context: Handle, path: *const c_char, to: &mut List) -> c_int;
    fn kmod_module_get_module(entry: Handle) -> Handle;
    fn kmod_module_unref_list(list: List) -> c_int;
    fn kmod_module_ref(module: Handle) -> Handle;
    fn kmod_module_unref(module: Handle) -> Option<Handle>;
    fn kmod_module_get_name(module: Handle) -> *const c_char;
    fn kmod_module_get_path(module: Handle) -> *const c_char;
    fn kmod_module_get_install_commands(module: Handle) -> *const c_char;
    fn kmod_module_get_initstate(module: Handle) -> c_int;
    fn kmod_module_get_dependencies(module: Handle) -> List;
    fn kmod_module_probe_insert_module(
        module: Handle,
        flags: c_uint,
        params: *const c_char,
        run_install: *const c_void,
        data: *const c_void,
        print_action: unsafe extern "C" fn(Handle, bool, *const c_char),
    ) -> c_int;
}

fn checked(status: c_int) -> io::Result<()> {
    match status {
        0.. => Ok(()),
        _ => Err(io::Error::from_raw_os_error(-status)),
    }
}

/// A reference to a `struct kmod_ctx`. Like [`Module`], it stays on its thread.
pub struct Context(Handle);

impl Context {
    /// Reads the `configs`, or without any the usual folders of `modprobe.d`.
    pub fn new(folder: &CStr, configs: Option<&[CString]>) -> Option<Self> {
        let pointers = |configs: &[CString]| {
            let pointers = configs.iter().map(|path| path.as_ptr());
            pointers.chain([ptr::null()]).collect::<Vec<_>>()
        };
        let configs = configs.map(pointers);
        let configs = configs.as_deref().map_or(ptr::null(), <[_]>::as_ptr);
        // SAFETY: It copies the strings, and their array ends in a null.
        let context = Self(unsafe { kmod_new(folder.as_ptr(), configs) }?);
        // SAFETY: We hold a reference. If an index is missing, lookups only pass over it.
        unsafe { kmod_load_resources(context.0) };
        Some(context)
    }

    /// Keeps libkmod from writing to standard error.
    pub fn silence(&self) {
        // SAFETY: We hold a reference.
        unsafe { kmod_set_log_priority(self.0, 0) }
    }

    pub fn lookup(&self, alias: &CStr) -> io::Result<Vec<Module>> {
        let mut list = None;
        // SAFETY: We hold a reference, and the list is empty, as it must be.
        checked(unsafe { kmod_module_new_from_lookup(self.0, alias.as_ptr(), &mut list) })?;
        // SAFETY: The lookup has made the list for us.
        Ok(unsafe { Module::from_list(list) })
    }

    /// The module that modprobe takes the file at `path` for.
    pub fn module_at(&self, path: &OsStr) -> io::Result<Module> {
        let (path, mut module) = (CString::new(path.as_bytes())?, None);
        // SAFETY: We hold a reference, and it copies the path.
        checked(unsafe { kmod_module_new_from_path(self.0, path.as_ptr(), &mut module) })?;
        module.map(Module).ok_or(io::ErrorKind::NotFound.into())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { kmod_unref(self.0) };
    }
}

/// A reference to a `struct kmod_module`, which has one to its context.
#[derive(PartialEq)]
pub struct Module(Handle);

/// A module that modprobe would load, whether its install command runs instead, and its parameters.
pub type Listed = (Module, bool, Vec<u8>);

impl Module {
    /// # Safety
    ///
    /// `list` must be a list of modules that the caller owns.
    unsafe fn from_list(list: List) -> Vec<Self> {
        // SAFETY: Each entry is of the list, which is freed only afterwards.
        let entries = std::iter::successors(list, |&entry| unsafe { kmod_list_next(list, entry) });
        // SAFETY: The entry holds a module, to which this takes a new reference.
        let modules = entries.map(|entry| Self(unsafe { kmod_module_get_module(entry) }));
        let modules = modules.collect();
        // SAFETY: The caller has given us the list.
        unsafe { kmod_module_unref_list(list) };
        modules
    }

    pub fn name(&self) -> String {
        // SAFETY: Every module has a name, which lasts as long as our reference.
        normal_name(unsafe { CStr::from_ptr(kmod_module_get_name(self.0)) }.to_bytes())
    }

    pub fn path(&self) -> Option<PathBuf> {
        // SAFETY: We hold a reference, and a path that is set lasts as long as its module.
        unsafe { text(kmod_module_get_path(self.0)) }.map(PathBuf::from)
    }

    pub fn install_command(&self) -> Option<&OsStr> {
        // SAFETY: We hold a reference, and the command lasts as long as the module's context.
        unsafe { text(kmod_module_get_install_commands(self.0)) }
    }

    pub fn is_builtin(&self) -> bool {
        // SAFETY: We hold a reference.
        unsafe { kmod_module_get_initstate(self.0) == BUILTIN }
    }

    /// Those that it imports from, directly or not.
    pub fn dependencies(&self) -> Vec<Self> {
        // SAFETY: We hold a reference, and the call makes a list for us.
        unsafe { Self::from_list(kmod_module_get_dependencies(self.0)) }
    }

    /// What modprobe would do for it if no module were loaded.
    pub fn dry_run(&self, flags: c_uint, params: &CStr) -> io::Result<Vec<Listed>> {
        thread_local! {
            // The callback gets no pointer of ours.
            static LISTED: RefCell<Vec<Listed>> = const { RefCell::new(Vec::new()) };
        }
        unsafe extern "C" fn list(module: Handle, is_install: bool, params: *const c_char) {
            // SAFETY: libkmod holds the module during the call.
            let module = Module(unsafe { kmod_module_ref(module) });
            // SAFETY: libkmod passes a string, which is empty if there are no parameters.
            let params = unsafe { CStr::from_ptr(params) }.to_bytes().to_vec();
            LISTED.with_borrow_mut(|all| all.push((module, is_install, params)));
        }
        let (flags, params, null) = (flags | LIST_ALL, params.as_ptr(), ptr::null());
        // SAFETY: We hold a reference. A dry run calls nothing but `list`.
        let status =
            unsafe { kmod_module_probe_insert_module(self.0, flags, params, null, null, list) };
        let listed = LISTED.take();
        checked(status).map(|()| listed)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { kmod_module_unref(self.0) };
    }
}

/// # Safety
///
/// `string` must be null, or a string that lasts for `'a`.
unsafe fn text<'a>(string: *const c_char) -> Option<&'a OsStr> {
    // SAFETY: It is not null, so the caller vouches for it.
    (!string.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(string) }.to_bytes()))
}
