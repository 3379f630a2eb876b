; Which loads are forwarded, and which invariants leave a loop.

@one = global i32 0
@other = global i32 0

declare void @anything()

; ir: @past_other_fields_and_a_join(
; ir: block2: ret i32 %v2
define i32 @past_other_fields_and_a_join(ptr %p, i1 %c, i32 %x) {
  store i32 %x, ptr %p
  br i1 %c, label %then, label %join
then:
  %next = getelementptr i8, ptr %p, i64 4
  store i32 0, ptr %next
  br label %join
join:
  %r = load i32, ptr %p
  ret i32 %r
}

; ir: @past_another_object(
; ir: ret i32 %v0
define i32 @past_another_object(i32 %x) {
  store i32 %x, ptr @one
  store i32 0, ptr @other
  %r = load i32, ptr @one
  ret i32 %r
}

; ir: @every_load_stays(
; ir: load i32, ptr %v0
; ir: load i32, ptr %v0
; ir: load i32, ptr @one
; ir: load i32, ptr @one
; ir: load volatile
define void @every_load_stays(ptr %p, ptr %q) {
  %a = load i32, ptr %p
  store i32 %a, ptr %q
  %b = load i32, ptr %p
  store i32 %b, ptr @one
  call void @anything()
  %c = load i32, ptr @one
  fence acquire
  %d = load i32, ptr @one
  %e = load volatile i32, ptr @one
  %sum = add i32 %c, %d
  store i32 %sum, ptr @other
  ret void
}

; The product and the first load leave the loop. The second might fault where it does not run.
; ir: @invariants(
; ir: load i64, ptr %v0
; ir: mul i64 %v2, %v3
; ir: phi
; ir: load i64, ptr %v1
define i64 @invariants(ptr %p, ptr %q, i64 %a, i64 %b) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %latch ]
  %limit = load i64, ptr %p
  %product = mul i64 %a, %b
  %scaled = mul i64 %i, %product
  %odd = trunc i64 %i to i1
  br i1 %odd, label %sometimes, label %latch
sometimes:
  %step = load i64, ptr %q
  br label %latch
latch:
  %mask = phi i64 [ 1, %loop ], [ %step, %sometimes ]
  %next = xor i64 %scaled, %mask
  %more = icmp ult i64 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret i64 %i
}

; ir: @overwritten_stores(
; ir: block0: store i32 2, ptr %v0
; ir: load i32, ptr %v1
; ir: store i32 3, ptr %v0
define i32 @overwritten_stores(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  %r = load i32, ptr %q
  store i32 3, ptr %p
  ret i32 %r
}
