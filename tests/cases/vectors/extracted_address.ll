; An address that is a lane comes out of its vector. The scalar code that it came from is gone.
; status: 42
@buffer = global [8192 x i8] zeroinitializer, align 8
@zeros = global [4 x i64] zeroinitializer
@starts = global [4 x ptr] [ptr @buffer, ptr @buffer, ptr @buffer, ptr @buffer]
@ends = global [4 x ptr] zeroinitializer

define i64 @add_at_first_lane(ptr %starts, ptr %zeros, ptr %ends, i64 %n) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %bases = load <4 x ptr>, ptr %starts, align 8
  %words = load <4 x i64>, ptr %zeros, align 8
  %steps = xor <4 x i64> %words, splat (i64 8)
  %near = getelementptr i8, <4 x ptr> %bases, <4 x i64> %steps
  %far = getelementptr i8, <4 x ptr> %near, i64 4096
  store <4 x ptr> %far, ptr %ends, align 8
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %end
end:
  %address = extractelement <4 x ptr> %far, i64 0
  %old = load <8 x i32>, ptr %address, align 4
  %new = add <8 x i32> %old, splat (i32 42)
  store <8 x i32> %new, ptr %address, align 4
  %step = extractelement <4 x i64> %steps, i64 0
  ret i64 %step
}

define i32 @main() {
  call i64 @add_at_first_lane(ptr @starts, ptr @zeros, ptr @ends, i64 3)
  %sum = load i32, ptr getelementptr (i8, ptr @buffer, i64 4104)
  ret i32 %sum
}
