//! Thread-local variables. Compiled code finds one by calling [`address`] in place of `__tls_get_addr`, with an
//! [`Index`] that points to the variable's [`Storage`].

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use once_cell::sync::Lazy;

use super::lock::Lock;

/// Where each thread's copy of a group of variables comes from.
pub enum Storage {
    /// A loaded module: the engine makes a thread's copy when the thread first asks for it.
    Module(Template),
    /// The executable or library that has this number in the dynamic linker.
    Library(usize),
    /// A function of the host that gives the address.
    Host(Box<dyn Fn() -> *mut u8 + Send + Sync>),
}

/// A variable.
#[derive(Clone)]
pub struct Variable {
    pub storage: Arc<Storage>,
    pub offset: usize,
}

/// A [`Variable`] as compiled code holds it.
#[repr(C)]
pub struct Index {
    storage: *const Storage,
    offset: usize,
}

impl Variable {
    /// The words of its [`Index`].
    pub fn index(&self) -> [u64; 2] {
        [Arc::as_ptr(&self.storage) as u64, self.offset as u64]
    }

    /// The variable of a library whose copy for this thread is at `address`, if there is one.
    pub fn in_library(address: usize) -> Option<Self> {
        type Search = (usize, Option<Variable>);
        /// # Safety
        /// `dl_iterate_phdr` calls it, and `search` points to a `Search`.
        unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
            // SAFETY: the dynamic linker passes a description of one library, and the pointer given below.
            let (library, (address, found)) = unsafe { (&*library, &mut *search.cast::<Search>()) };
            // SAFETY: that description has so many headers.
            let headers = unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
            let offset = address.wrapping_sub(library.dlpi_tls_data as usize);
            if headers.iter().any(|header| header.p_type == libc::PT_TLS && (offset as u64) < header.p_memsz) {
                *found = Some(Variable { storage: Arc::new(Storage::Library(library.dlpi_tls_modid)), offset });
            }
            found.is_some().into()
        }
        let mut search: Search = (address, None);
        // SAFETY: `visit` gets the type that it expects.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }
}

/// What a module's variables start as.
pub struct Template {
    /// The address and length of the first bytes, in the module's memory. The rest are zero.
    start: (usize, usize),
    layout: Layout,
    /// Its place in each thread's table, which a later template may take over.
    place: usize,
    /// Tells it from the earlier holders of that place.
    serial: u64,
}

struct Places {
    free: Vec<usize>,
    count: usize,
    serial: u64,
}

static PLACES: Lock<Places> = Lock::new(Places { free: Vec::new(), count: 0, serial: 0 });

impl Template {
    pub fn new(start: (usize, usize), size: usize, align: usize) -> Self {
        let layout = Layout::from_size_align(size.max(1), align.max(1)).expect("a section's alignment is valid");
        PLACES.with(|places| {
            let place = places.free.pop().unwrap_or(places.count);
            places.count = places.count.max(place + 1);
            places.serial += 1;
            Self { start, layout, place, serial: places.serial }
        })
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        PLACES.with(|places| places.free.push(self.place));
    }
}

/// One thread's copy of a template.
struct Instance {
    bytes: *mut u8,
    layout: Layout,
    serial: u64,
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: `instantiate` allocated it so.
        unsafe { alloc::dealloc(self.bytes, self.layout) }
    }
}

type Table = Vec<Option<Instance>>;

thread_local! {
    /// Freed through a key of the C library: Rust's destructors would run before the handlers of `exit`.
    static TABLE: Cell<*mut Table> = const { Cell::new(null_mut()) };
}

/// Its value counts the rounds of destructors that a thread's table has yet to see.
static KEY: Lazy<Option<libc::pthread_key_t>> = Lazy::new(|| {
    let mut key = 0;
    // SAFETY: `key` is there to be written.
    (unsafe { libc::pthread_key_create(&mut key, Some(leave_thread)) } == 0).then_some(key)
});

fn free_table_after(rounds: usize) {
    if let Some(key) = *KEY {
        // SAFETY: the key exists, and its value is only a number.
        unsafe { libc::pthread_setspecific(key, rounds as *const c_void) };
    }
}

/// Waits for the last round, since the program's own destructors may use its variables.
///
/// # Safety
/// Only the C library calls it, with the value of `KEY`.
unsafe extern "C" fn leave_thread(rounds: *mut c_void) {
    match rounds as usize {
        // SAFETY: the key has a value only while this thread has a table, which came from a box.
        1 => drop(unsafe { Box::from_raw(TABLE.replace(null_mut())) }),
        rounds => free_table_after(rounds - 1),
    }
}

/// The address of this thread's copy of a variable.
///
/// # Safety
/// The index was made from a [`Variable`] whose module is still loaded.
pub unsafe extern "C" fn address(index: &Index) -> *mut u8 {
    /// What the psABI subtracts from the offsets that `__tls_get_addr` takes.
    const BIAS: usize = 0x800;
    unsafe extern "C" {
        fn __tls_get_addr(index: &[usize; 2]) -> *mut u8;
    }
    // SAFETY: the module keeps the storage alive.
    match unsafe { &*index.storage } {
        Storage::Module(template) => {
            // SAFETY: only this thread uses its table.
            let instance = unsafe { TABLE.get().as_ref() }.and_then(|table| table.get(template.place)?.as_ref());
            let instance = instance.filter(|instance| instance.serial == template.serial);
            instance.map_or_else(|| instantiate(template), |instance| instance.bytes).wrapping_add(index.offset)
        }
        // SAFETY: the dynamic linker gave this number, and the offset lies within that library's variables.
        Storage::Library(number) => unsafe { __tls_get_addr(&[*number, index.offset.wrapping_sub(BIAS)]) },
        Storage::Host(find) => find(),
    }
}

#[cold]
fn instantiate(&Template { start: (start, length), layout, place, serial }: &Template) -> *mut u8 {
    const DESTRUCTOR_ROUNDS: usize = 4;
    // SAFETY: `errno` is this thread's. It is put back because reading a variable must not change it.
    let errno = unsafe { *libc::__errno_location() };
    if TABLE.get().is_null() {
        TABLE.set(Box::into_raw(Box::default()));
        free_table_after(DESTRUCTOR_ROUNDS);
    }
    // SAFETY: the layout is not empty and holds the template's bytes, which live as long as their module. Only this
    // thread uses its table.
    unsafe {
        let bytes = alloc::alloc_zeroed(layout);
        if bytes.is_null() {
            alloc::handle_alloc_error(layout);
        }
        bytes.copy_from_nonoverlapping(start as *const u8, length);
        let table = &mut *TABLE.get();
        table.resize_with(table.len().max(place + 1), || None);
        table[place] = Some(Instance { bytes, layout, serial });
        *libc::__errno_location() = errno;
        bytes
    }
}
