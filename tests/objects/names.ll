; Each name holds one bit of the sum, and would mean something else to an assembler.

@"a b" = global i32 1
@"quote\22\0A.error \22injected" = internal global i32 2
@"back\5Cslash" = global i32 4
@"a0" = internal global i32 8
@"1f" = global i32 16
@".L0_0" = internal global i32 32
@".Lsecrets" = global i32 64
@".text" = internal global i32 128
@"." = global i32 256
@"a@plt" = internal global i32 512
@"%22" = global i32 1024
@"\22" = internal global i32 2048
@"größe" = global i32 4096
@"a+b#c;d" = internal global i32 8192
@"$x" = global i32 16384
@".5" = internal global i32 32768
@format = constant [4 x i8] c"%d\0A\00"

declare i32 @printf(ptr, ...)

define i32 @"add\0Aret"(i32 %sum, ptr %bit) noinline {
  %"buffer\0A.error" = alloca i32
  call void asm sideeffect "", "r"(ptr %"buffer\0A.error")
  %value = load volatile i32, ptr %bit
  %more = add i32 %sum, %value
  ret i32 %more
}

define i32 @main() {
  %sum0 = call i32 @"add\0Aret"(i32 0, ptr @"a b")
  %sum1 = call i32 @"add\0Aret"(i32 %sum0, ptr @"quote\22\0A.error \22injected")
  %sum2 = call i32 @"add\0Aret"(i32 %sum1, ptr @"back\5Cslash")
  %sum3 = call i32 @"add\0Aret"(i32 %sum2, ptr @"a0")
  %sum4 = call i32 @"add\0Aret"(i32 %sum3, ptr @"1f")
  %sum5 = call i32 @"add\0Aret"(i32 %sum4, ptr @".L0_0")
  %sum6 = call i32 @"add\0Aret"(i32 %sum5, ptr @".Lsecrets")
  %sum7 = call i32 @"add\0Aret"(i32 %sum6, ptr @".text")
  %sum8 = call i32 @"add\0Aret"(i32 %sum7, ptr @".")
  %sum9 = call i32 @"add\0Aret"(i32 %sum8, ptr @"a@plt")
  %sum10 = call i32 @"add\0Aret"(i32 %sum9, ptr @"%22")
  %sum11 = call i32 @"add\0Aret"(i32 %sum10, ptr @"\22")
  %sum12 = call i32 @"add\0Aret"(i32 %sum11, ptr @"größe")
  %sum13 = call i32 @"add\0Aret"(i32 %sum12, ptr @"a+b#c;d")
  %sum14 = call i32 @"add\0Aret"(i32 %sum13, ptr @"$x")
  %sum15 = call i32 @"add\0Aret"(i32 %sum14, ptr @".5")
  %direct = load volatile i32, ptr @"a0"
  store volatile i32 %direct, ptr @"a0"
  call i32 (ptr, ...) @printf(ptr @format, i32 %sum15)
  ret i32 0
}
