; Branches that are decided, threaded or made selections.
; ir-not: call i64 @recursion_becomes_a_loop

declare void @yes()
declare void @no()
declare i32 @next()

; ir: @implied_condition(
; ir: block1: tail call void @yes() br label
define void @implied_condition(i32 %x) {
  %large = icmp sgt i32 %x, 10
  br i1 %large, label %inner, label %done
inner:
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %never, label %always
never:
  call void @no()
  br label %done
always:
  call void @yes()
  br label %done
done:
  ret void
}

; `status` is also used past the block that is copied.
; ir: @threading(
; ir: br i1 %v0, label %block1, label %block3
; ir: phi i32 [ 7, %block0 ], [ %v1, %block1 ] tail call void @no()
define i32 @threading(i1 %c) {
entry:
  br i1 %c, label %ask, label %join
ask:
  %answer = call i32 @next()
  br label %join
join:
  %status = phi i32 [ 7, %entry ], [ %answer, %ask ]
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %failure, label %success
failure:
  call void @no()
  ret i32 %status
success:
  call void @yes()
  ret i32 1
}

; ir: @choice_becomes_minimum(
; ir: @llvm.umin.i32
define i32 @choice_becomes_minimum(i32 %a, i32 %b) {
  %x = alloca i32
  store i32 %a, ptr %x
  %less = icmp ult i32 %b, %a
  br i1 %less, label %then, label %join
then:
  store i32 %b, ptr %x
  br label %join
join:
  %r = load i32, ptr %x
  ret i32 %r
}

; ir: @recursion_becomes_a_loop(
; ir: phi i64 [ 0,
define i64 @recursion_becomes_a_loop(ptr %node) {
  %end = icmp eq ptr %node, null
  br i1 %end, label %empty, label %more
empty:
  ret i64 0
more:
  %value = load i64, ptr %node
  %link = getelementptr i8, ptr %node, i64 8
  %next = load ptr, ptr %link
  %rest = call i64 @recursion_becomes_a_loop(ptr %next)
  %sum = add i64 %rest, %value
  ret i64 %sum
}

; ir: @saturating_difference(
; ir: @llvm.umax.i32(i32 %v0, i32 %v1)
define i32 @saturating_difference(i32 %a, i32 %b) {
  %x = alloca i32
  store i32 0, ptr %x
  %enough = icmp uge i32 %a, %b
  br i1 %enough, label %then, label %join
then:
  %difference = sub i32 %a, %b
  store i32 %difference, ptr %x
  br label %join
join:
  %r = load i32, ptr %x
  ret i32 %r
}
