; A costly constant is built once between calls, and a masked word is compared sign-extended.
; cpu: rv64gc_zba_zbb

; asm: shared:
; asm: addi a5, a5, 1671
; asm: mul a0, a0, a5
; asm: mul a0, a1, a5
define i64 @shared(i64 %x, i64 %y) noinline {
  %a = mul i64 %x, 1234567
  %b = xor i64 %a, %y
  %c = mul i64 %b, 1234567
  ret i64 %c
}

; asm: tagged:
; asm: sext.w
; asm-not: zext.w
define i64 @tagged(i64 %value) noinline {
  %tag = and i64 %value, 4294967295
  %object = icmp eq i64 %tag, 4294967295
  %small = icmp ult i64 %tag, 4294967287
  %one = select i1 %small, i64 1, i64 2
  %kind = select i1 %object, i64 3, i64 %one
  ret i64 %kind
}

define i32 @main() {
  %product = call i64 @shared(i64 3, i64 5)
  %object = call i64 @tagged(i64 25769803775)
  %small = call i64 @tagged(i64 -4294967289)
  %high = call i64 @tagged(i64 2147483648)
  %other = call i64 @tagged(i64 4294967290)
  %format = call i32 (ptr, ...) @printf(ptr @format, i64 %product, i64 %object, i64 %small, i64 %high, i64 %other)
  ret i32 0
}
; stdout: 4572460859632 3 1 1 2

@format = constant [21 x i8] c"%ld %ld %ld %ld %ld\0A\00"
declare i32 @printf(ptr, ...)
