; A narrow value is extended only where a user needs it, through block parameters too.
; cpu: rv64gc_zba_zbb
; asm-not: sext.w
; asm-not: zext.w

; asm: count:
; asm: lw
; asm: addiw
define signext i32 @count(ptr %p, i32 signext %limit) {
entry:
  %first = load i32, ptr %p
  br label %loop
loop:
  %n = phi i32 [ %first, %entry ], [ %next, %loop ]
  store volatile i32 %n, ptr %p
  %next = add i32 %n, 3
  %more = icmp slt i32 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}

; asm: unsigned_word:
; asm: lwu a0, 0(a0)
define i64 @unsigned_word(ptr %p) {
  %word = load i32, ptr %p
  %wide = zext i32 %word to i64
  ret i64 %wide
}

; asm: element:
; asm: sh3add.uw
; asm: ld a0, 16(
define i64 @element(ptr %p, i32 %index) {
  %wide = zext i32 %index to i64
  %row = getelementptr i64, ptr %p, i64 %wide
  %address = getelementptr i8, ptr %row, i64 16
  %value = load i64, ptr %address
  ret i64 %value
}
