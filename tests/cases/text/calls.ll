; `byval` copies, `va_arg` aligns pairs, and `musttail` needs no stack even for results that are converted.
; stdout: 1 2 12 3 5

@format = private constant [16 x i8] c"%d %d %d %d %d\0A\00"
declare i32 @printf(ptr, ...)

define i32 @bump(ptr byval([4 x i32]) align 4 %copy) noinline {
  %old = load i32, ptr %copy
  %new = add i32 %old, 1
  store i32 %new, ptr %copy
  ret i32 %new
}

define i32 @sum(i32 %first, ...) {
  %list = alloca ptr
  %again = alloca ptr
  call void @llvm.va_start(ptr %list)
  call void @llvm.va_copy(ptr %again, ptr %list)
  %wide = va_arg ptr %again, i128
  %last = va_arg ptr %again, i32
  call void @llvm.va_end(ptr %again)
  %high = lshr i128 %wide, 64
  %middle = trunc i128 %high to i32
  %part = add i32 %first, %middle
  %all = add i32 %part, %last
  ret i32 %all
}

define i65 @odd(i32 %n) noinline {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %stop, label %more
stop:
  ret i65 3
more:
  %less = sub i32 %n, 1
  %result = musttail call i65 @odd(i32 %less)
  ret i65 %result
}

define [3 x i32] @large(i32 %n) noinline {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %stop, label %more
stop:
  ret [3 x i32] [i32 3, i32 4, i32 5]
more:
  %less = sub i32 %n, 1
  %result = musttail call [3 x i32] @large(i32 %less)
  ret [3 x i32] %result
}

define i32 @main() {
  %array = alloca [4 x i32]
  store i32 1, ptr %array
  %b = tail call i32 @bump(ptr byval([4 x i32]) align 4 %array)
  %a = load i32, ptr %array
  %c = call i32 (i32, ...) @sum(i32 3, i128 73786976294838206464, i32 5)
  %wide = call i65 @odd(i32 3000000)
  %d = trunc i65 %wide to i32
  %three = call [3 x i32] @large(i32 3000000)
  %e = extractvalue [3 x i32] %three, 2
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d, i32 %e)
  ret i32 0
}
