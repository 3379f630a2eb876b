//! Huge pages for the heap. Faulting it in one small page at a time is about 7% of compiling a large file.

/// Below this size of input, clearing one huge page costs more than the faults that it saves.
const WORTHWHILE: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Arranges for the heap that compiling so many bytes of text will need. It changes how `malloc` behaves, and so is
/// not for a process that goes on to run a program.
pub fn prepare(text_size: usize) {
    if text_size < WORTHWHILE {
        return;
    }
    let size = 2 * text_size + 4 * HUGE_PAGE;
    // SAFETY: the advice changes no contents and lies within the block, which is only shrunk and never used.
    unsafe {
        // All allocations come from the one heap, which never shrinks.
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
        let block = libc::malloc(size);
        if !block.is_null() {
            let lead = block.align_offset(HUGE_PAGE);
            libc::madvise(block.byte_add(lead), size - HUGE_PAGE, libc::MADV_HUGEPAGE);
            // What is given back starts at a huge page, and is where the next allocations go.
            std::hint::black_box(libc::realloc(block, lead.max(1)));
        }
    }
}
