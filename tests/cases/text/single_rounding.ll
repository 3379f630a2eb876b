; Conversions and fused operations round once, where going by way of another type would make a tie.
@format = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %x) noinline {
  call i32 (ptr, ...) @printf(ptr @format, i64 %x)
  ret void
}

define i64 @from_integer(i64 %x) noinline {
  %short = sitofp i64 %x to bfloat
  %whole = fptosi bfloat %short to i64
  ret i64 %whole
}

define i64 @fused(bfloat %x, bfloat %y, bfloat %z) noinline {
  %sum = call bfloat @llvm.fma.bf16(bfloat %x, bfloat %y, bfloat %z)
  %whole = fptosi bfloat %sum to i64
  ret i64 %whole
}

; By how many steps a quad rounds a negative number that is `low` past a tie.
define i64 @wide(i1024 %low) noinline {
  %high = shl i1024 2049, 989
  %tie = shl i1024 1, 887
  %most = or i1024 %high, %tie
  %all = or i1024 %most, %low
  %negative = sub i1024 0, %all
  %quad = sitofp i1024 %negative to fp128
  %back = fptosi fp128 %quad to i1024
  %change = add i1024 %back, %high
  %steps = ashr i1024 %change, 888
  %result = trunc i1024 %steps to i64
  ret i64 %result
}

define i64 @saturated(double %x) noinline {
  %wide = call i2000 @llvm.fptosi.sat(double %x)
  %top = ashr i2000 %wide, 1990
  %result = trunc i2000 %top to i64
  ret i64 %result
}

; The sign bit of the lesser quad. libm would pass neither test.
define i64 @lesser(fp128 %x, fp128 %y) noinline {
  %least = call fp128 @llvm.minimumnum(fp128 %x, fp128 %y)
  %bits = bitcast fp128 %least to i128
  %sign = lshr i128 %bits, 127
  %result = trunc i128 %sign to i64
  ret i64 %result
}

define i32 @main() {
  ; stdout: -1082130432
  %1 = call i64 @from_integer(i64 -1077936129)
  call void @show(i64 %1)
  ; stdout: 290
  %3 = call i64 @fused(bfloat 17.0, bfloat 17.0, bfloat 0xR0100)
  call void @show(i64 %3)
  ; stdout: 0
  %5 = call i64 @wide(i1024 0)
  call void @show(i64 %5)
  ; stdout: -1
  %7 = call i64 @wide(i1024 1)
  call void @show(i64 %7)
  ; stdout: -512
  %9 = call i64 @saturated(double 0xFFF0000000000000)
  call void @show(i64 %9)
  ; stdout: 1
  %11 = call i64 @lesser(fp128 zeroinitializer, fp128 0xL00000000000000008000000000000000)
  call void @show(i64 %11)
  ; stdout: 1
  %13 = call i64 @lesser(fp128 0xL00000000000000017FFF000000000000, fp128 0xL0000000000000000C000000000000000)
  call void @show(i64 %13)
  ret i32 0
}
