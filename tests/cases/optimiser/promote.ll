; Which stack slots become values.

declare void @use(ptr)
declare i32 @setjmp(ptr) returns_twice
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; `unread` is written on both paths, but gets no parameter.
; ir: @only_live_parameters(
; ir: block2: %v4 = phi i32 [ %v1, %block0 ], [ %v3, %block1 ] ret i32 %v4
define i32 @only_live_parameters(i1 %c, i32 %a, ptr %p) {
  %x = alloca i32
  %unread = alloca i32
  store i32 %a, ptr %x
  store i32 1, ptr %unread
  br i1 %c, label %then, label %join
then:
  %v = load i32, ptr %p
  store i32 %v, ptr %x
  store i32 2, ptr %unread
  br label %join
join:
  %r = load i32, ptr %x
  ret i32 %r
}

; ir: @fields_through_fill_and_copy(
; ir: block0: store i32 %v1, ptr %v0
; ir: store i32 0
; ir: store double %v2
define void @fields_through_fill_and_copy(ptr %out, i32 %a, double %d) {
  %s = alloca { i32, i32, double }
  call void @llvm.memset.p0.i64(ptr align 8 %s, i8 0, i64 16, i1 false)
  store i32 %a, ptr %s
  %last = getelementptr i8, ptr %s, i64 8
  store double %d, ptr %last
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %out, ptr align 8 %s, i64 16, i1 false)
  ret void
}

; ir: @union(
; ir: block0: %v1 = bitcast double %v0 to i64 %v2 = lshr i64 %v1, 32
define i32 @union(double %d) {
  %u = alloca i64
  store double %d, ptr %u
  %high = getelementptr i8, ptr %u, i64 4
  %r = load i32, ptr %high
  ret i32 %r
}

; ir: @address_held_in_another_slot(
; ir: block0: ret i32 %v0
define i32 @address_held_in_another_slot(i32 %a) {
  %x = alloca i32
  %p = alloca ptr
  store ptr %x, ptr %p
  %q = load ptr, ptr %p
  store i32 %a, ptr %q
  %r = load i32, ptr %x
  ret i32 %r
}

; ir: @kept_in_memory(
; ir: store i32 1
; ir: store i8 2
; ir: store volatile i32 3
; ir: store i8 4
define void @kept_in_memory() {
  %escapes = alloca i32
  %overflows = alloca [4 x i8]
  %volatile = alloca i32
  %marked = alloca [4 x i8], multicanary_size 8
  store i32 1, ptr %escapes
  call void @use(ptr %escapes)
  %past = getelementptr i8, ptr %overflows, i64 4
  store i8 2, ptr %past
  store volatile i32 3, ptr %volatile
  store i8 4, ptr %marked
  ret void
}

; ir: @kept_beside_setjmp(
; ir: @setjmp
; ir: load i32
define i32 @kept_beside_setjmp(ptr %buffer) {
  %x = alloca i32
  store i32 1, ptr %x
  %first = call i32 @setjmp(ptr %buffer)
  %r = load i32, ptr %x
  ret i32 %r
}
