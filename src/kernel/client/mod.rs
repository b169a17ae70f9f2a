// SPDX-License-Identifier: GPL-2.0

//! A module that goes on needing rsloader once it is loaded: a program, or a user of
//! `<rsloader/payload.h>`. It holds rsloader as it holds any module that it imports from.
//!
//! A client's `exit` is replaced by a hook of [`slots`], which stops its thread, calls its own exit,
//! and then releases what it owns.

mod calls;
mod opened;
mod slots;

pub(crate) use opened::Symbol;
pub(super) use slots::{stop_program, ExitHook};

use crate::kernel::module::Module;
use crate::kernel::sys::kthread;
use crate::kernel::{bindings, series};
use crate::link::object::Name;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering};
use kernel::faux;
use kernel::prelude::*;
use kernel::str::CString;
use kernel::sync::aref::ARef;
use kernel::sync::{new_mutex, Arc, Mutex};
use kernel::task::Task;

/// The `rsloader_main` of a program.
pub(super) type Main = unsafe extern "C" fn() -> c_int;

/// Whoever answers the calls of clients.
pub(crate) trait Services: Send + Sync {
    /// `dlopen`. The handle is what [`Client::open`] gives.
    fn open(self: Arc<Self>, client: &Client, name: &CStr) -> Option<usize>;

    /// `dlsym`.
    fn symbol(&self, client: &Client, handle: usize, name: &[u8]) -> Option<Symbol>;

    /// The thread of the program `name` has ended.
    fn ended(&self, name: Name, status: c_int);
}

/// A client's device.
enum OwnDevice {
    NotYet,
    Made(faux::Registration),
    Released,
}

/// # Invariants
///
/// `module` is a formed module whose own exit function and main these are. It is not freed before
/// the client is.
#[pin_data]
pub(crate) struct Client {
    module: *mut bindings::module,
    name: Name,
    services: Arc<dyn Services>,
    exit: Option<unsafe extern "C" fn()>,
    main: Option<Main>,
    has_ended: AtomicBool,
    #[pin]
    thread: Mutex<Option<ARef<Task>>>,
    #[pin]
    device: Mutex<OwnDevice>,
    /// Taken inside `module_mutex`. `None` once the module is going.
    #[pin]
    opened: Mutex<Option<KVec<opened::Opened>>>,
}

impl Client {
    /// # Safety
    ///
    /// `module` must be formed, still have its own exit function, and outlast the client. `main`
    /// must be its own.
    unsafe fn new(
        module: *mut bindings::module,
        name: Name,
        main: Option<Main>,
        services: Arc<dyn Services>,
    ) -> Result<Arc<Self>> {
        // SAFETY: The caller passes a formed module.
        let exit = unsafe { (*module).exit };
        let client = try_pin_init!(Self {
            module,
            name,
            services,
            exit,
            main,
            has_ended: AtomicBool::new(false),
            thread <- new_mutex!(None),
            device <- new_mutex!(OwnDevice::NotYet),
            opened <- new_mutex!(Some(KVec::new())),
        });
        Arc::pin_init(client, GFP_KERNEL)
    }

    /// The module's name.
    pub(crate) fn name(&self) -> Name {
        self.name
    }

    fn module(&self) -> Module<'_> {
        // SAFETY: The module is formed, and outlasts the client.
        unsafe { Module::from_raw(self.module) }
    }

    /// Makes the thread of a program, which sleeps until it is woken or stopped.
    ///
    /// # Safety
    ///
    /// [`Self::stop`] must be called before the client is moved or dropped.
    unsafe fn make_thread(&self) -> crate::link::Result {
        /// # Safety
        ///
        /// `client` must stay valid until this returns.
        unsafe extern "C" fn run(client: *mut c_void) -> c_int {
            // SAFETY: The client outlasts its thread.
            let client = unsafe { &*client.cast::<Client>() };
            // SAFETY: Only a client with a `main` has a thread, which is woken once the module is live.
            let status = unsafe { bindings::rsloader_call_with_init_fs(client.main) };
            client.report_end(status);
            status
        }

        if self.main.is_none() {
            return Ok(());
        }
        let data = core::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: The caller stops the thread before the client goes, and `run` only shares that.
        *self.thread.lock() = Some(unsafe { kthread::create(self.name.as_c_str(), run, data) }?);
        Ok(())
    }

    /// Asks the thread to stop, waits for it, and returns its status.
    fn stop(&self) -> Option<c_int> {
        let thread = self.thread.lock().take()?;
        // SAFETY: It is a kernel thread, and our reference keeps it valid even if it has ended.
        Some(unsafe { bindings::kthread_stop(thread.as_ptr()) })
    }

    /// Tells the services, once. A thread may also end by `kthread_exit`, or before it has begun.
    fn report_end(&self, status: c_int) {
        if !self.has_ended.swap(true, Ordering::Relaxed) {
            self.services.ended(self.name, status);
        }
    }

    /// The client's device, which is made at the first call.
    fn device(&self) -> Result<NonNull<bindings::device>> {
        // The kernel gives devices to GPL-compatible modules alone.
        if !self.use_gpl_only() {
            return Err(EPERM);
        }
        let mut own = self.device.lock();
        if let OwnDevice::NotYet = *own {
            let name = CString::try_from_fmt(fmt!("rsloader.{}", self.name.as_c_str()))?;
            *own = OwnDevice::Made(faux::Registration::new(&name, None)?);
        }
        let OwnDevice::Made(registration) = &*own else {
            return Err(ENODEV);
        };
        // A `Device` is transparent.
        Ok(NonNull::from(series::device_of(registration)).cast())
    }

    /// Whether anything undoes what its init has done.
    fn can_be_unloaded(&self) -> bool {
        // SAFETY: The module outlasts the client, and nothing changes this field.
        let has_init = unsafe { (*self.module).init.is_some() };
        !has_init || self.exit.is_some() || matches!(*self.device.lock(), OwnDevice::Made(_))
    }

    /// Releases the device, whose actions may still use the modules that are open, and then those.
    fn release(&self) {
        let device = core::mem::replace(&mut *self.device.lock(), OwnDevice::Released);
        drop(device);
        self.close_all();
    }
}
