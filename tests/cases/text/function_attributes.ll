; A function that touches no memory still writes a large result there. Alignment and `nobuiltin` are heeded.
@format = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %x) noinline {
  call i32 (ptr, ...) @printf(ptr @format, i64 %x)
  ret void
}

@place = global ptr null
declare i32 @abs(i32)

define [3 x i64] @triple(i64 %x) noinline memory(none) {
  %whole = insertvalue [3 x i64] zeroinitializer, i64 %x, 2
  ret [3 x i64] %whole
}

; asm: .balign 256
; ir: call i32 @abs
define i32 @aligned(i32 %x) align 256 {
  %magnitude = call i32 @abs(i32 %x) nobuiltin
  ret i32 %magnitude
}

define i32 @main() {
entry:
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %total, %loop ]
  %whole = call [3 x i64] @triple(i64 %index)
  %last = extractvalue [3 x i64] %whole, 2
  %total = add i64 %sum, %last
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %done
done:
  ; stdout: 4950
  call void @show(i64 %total)
  store volatile ptr @aligned, ptr @place
  %address = load volatile i64, ptr @place
  %excess = and i64 %address, 255
  ; stdout: 0
  call void @show(i64 %excess)
  ret i32 0
}
