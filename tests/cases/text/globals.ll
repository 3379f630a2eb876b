; Aliases, weak and unnamed symbols, relative tables, packed data, and hooks in the order of their priorities.
; stdout: early
; stdout: late
; stdout: one 3 1 258
; stdout: goodbye

$shared = comdat any

@0 = private constant [6 x i8] c"early\00"
@1 = private constant [5 x i8] c"late\00"
@"a \22b\22\0A" = private constant [8 x i8] c"goodbye\00"
@one = private constant [4 x i8] c"one\00"
@format = private constant [13 x i8] c"%s %d %d %d\0A\00"
@relative = private constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @one to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]
@numbers = weak_odr global [3 x i32] [i32 1, i32 2, i32 3], comdat($shared), align 4
@third = alias i32, getelementptr (i32, ptr @second, i64 1)
@second = hidden alias i32, getelementptr (i32, ptr @numbers, i64 1)
@packed = global <{ i8, <8 x i1>, ptr, half }> <{ i8 2, <8 x i1> <i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0>, ptr @numbers, half 1.5 }>
@absent = extern_weak global i32
@llvm.used = appending global [1 x ptr] [ptr @packed], section "llvm.metadata"
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @late, ptr null }, { i32, ptr, ptr } { i32 101, ptr @early, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @goodbye, ptr null }]

declare i32 @printf(ptr, ...)
define available_externally i32 @puts(ptr %text) { unreachable }

define internal void @early() { call i32 @puts(ptr @0) ret void }
define internal void @late() { call i32 @puts(ptr @1) ret void }
define internal void @goodbye() { call i32 @puts(ptr @"a \22b\22\0A") ret void }

define i32 @main() {
  %text = call ptr @llvm.load.relative.i64(ptr @relative, i64 0)
  %number = load i32, ptr @third
  %missing = icmp eq ptr @absent, null
  %flag = zext i1 %missing to i32
  %bits = load i16, ptr @packed, align 1
  %wide = zext i16 %bits to i32
  call i32 (ptr, ...) @printf(ptr @format, ptr %text, i32 %number, i32 %flag, i32 %wide)
  ret i32 0
}
