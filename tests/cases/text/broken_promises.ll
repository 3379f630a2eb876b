; A broken promise gives poison, which `select` may pass over and which `freeze` makes one well-formed value.
@format = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %x) noinline {
  call i32 (ptr, ...) @printf(ptr @format, i64 %x)
  ret void
}

define i64 @either(i1 zeroext %tag, i8 zeroext %byte, i1 zeroext %other) noinline {
  %flag = trunc nuw i8 %byte to i1
  %mixed = xor i1 %flag, %other
  %any = select i1 %tag, i1 true, i1 %mixed
  %wide = zext i1 %any to i64
  ret i64 %wide
}

define i64 @low_half(i32 signext %x) noinline {
  %wide = zext nneg i32 %x to i64
  %frozen = freeze i64 %wide
  %low = and i64 %frozen, 4294967295
  ret i64 %low
}

define i64 @low_byte(i64 %x) noinline {
  %byte = trunc nuw i64 %x to i8
  %frozen = freeze i8 %byte
  %wide = zext i8 %frozen to i64
  ret i64 %wide
}

define i32 @main() {
  ; stdout: 1
  %either = call i64 @either(i1 zeroext true, i8 zeroext 200, i1 zeroext false)
  call void @show(i64 %either)
  ; stdout: 0
  %half = call i64 @low_half(i32 signext -5)
  %above_half = lshr i64 %half, 32
  call void @show(i64 %above_half)
  ; stdout: 0
  %byte = call i64 @low_byte(i64 70000)
  %above_byte = lshr i64 %byte, 8
  call void @show(i64 %above_byte)
  ret i32 0
}
