; A choice between a value and zero needs no branch where one instruction makes the mask.
; cpu: rv64gc
; asm-not: beq
; asm-not: bne
; asm-not: bge
; asm-not: blt

define i64 @if_odd(i64 %x, i64 %y) {
  %bit = and i64 %x, 1
  %even = icmp eq i64 %bit, 0
  %result = select i1 %even, i64 0, i64 %y
  ret i64 %result
}

; asm: srai
define i64 @if_negative(i64 %x, i64 %y) {
  %negative = icmp slt i64 %x, 0
  %result = select i1 %negative, i64 %y, i64 0
  ret i64 %result
}
