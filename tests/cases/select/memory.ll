; cpu: rv64gc

; A misaligned copy goes byte by byte, and never puts the word together.
; asm-not: slli
; asm: copy:
; asm: lbu
; asm: sb
define void @copy(ptr %to, ptr %from) {
  %word = load i32, ptr %from, align 1
  store i32 %word, ptr %to, align 1
  ret void
}

; Fields beyond twelve bits share one base.
; asm: far:
; asm: lui
; asm: sd a1, 8(
; asm: sd a1, 16(
; asm: sd a1, 24(
define void @far(ptr %p, i64 %x) {
  %a = getelementptr i8, ptr %p, i64 8200
  %b = getelementptr i8, ptr %p, i64 8208
  %c = getelementptr i8, ptr %p, i64 8216
  store i64 %x, ptr %a
  store i64 %x, ptr %b
  store i64 %x, ptr %c
  ret void
}
