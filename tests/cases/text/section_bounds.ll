; Sections are not kept, so a weak reference to one's bounds would be null.
@entry = global i32 1, section "entries"
@__start_entries = extern_weak global [0 x i32] ; error: unsupported: the bounds of a section
