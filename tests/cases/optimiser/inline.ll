; What is inlined.
; ir-not: define internal i32 @clamp
; ir-not: tail call void @use

declare void @use(ptr)

define internal i32 @clamp(i32 %x, i1 %wanted) {
  br i1 %wanted, label %limit, label %plain
limit:
  %r = and i32 %x, 255
  ret i32 %r
plain:
  ret i32 %x
}

define internal void @set(ptr %p, i32 %x) {
  store i32 %x, ptr %p
  ret void
}

; Both callees vanish, and the slot with them.
; ir: @inlines(
; ir: block0: %v1 = and i32 %v0, 255 ret i32 %v1
define i32 @inlines(i32 %x) {
  %slot = alloca i32
  %clamped = call i32 @clamp(i32 %x, i1 true)
  call void @set(ptr %slot, i32 %clamped)
  %r = load i32, ptr %slot
  ret i32 %r
}

define internal void @forward(ptr %p) {
  tail call void @use(ptr %p)
  ret void
}

; ir: @drops_tail(
; ir: call void @use(ptr %slot0)
define void @drops_tail() {
  %slot = alloca i32
  call void @forward(ptr %slot)
  ret void
}

define weak void @replaceable() {
  ret void
}

define internal void @forbidden() noinline {
  ret void
}

define internal void @has_buffer() {
  %buffer = alloca [8 x i8]
  call void @use(ptr %buffer)
  ret void
}

; ir: @keeps_calls(
; ir: call void @replaceable()
; ir: call void @forbidden()
; ir: call void @has_buffer()
define void @keeps_calls() {
  call void @replaceable()
  call void @forbidden()
  call void @has_buffer()
  ret void
}
