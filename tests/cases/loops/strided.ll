; The accesses of an unrolled loop with a variable stride follow one pointer.

define void @clear(ptr %array, i64 %stride, i64 %count) {
entry:
  br label %loop
loop:
  %i0 = phi i64 [ 0, %entry ], [ %next, %loop ]
  %i1 = or disjoint i64 %i0, 1
  %i2 = or disjoint i64 %i0, 2
  %i3 = or disjoint i64 %i0, 3
  %index0 = mul i64 %i0, %stride
  %index1 = mul i64 %i1, %stride
  %index2 = mul i64 %i2, %stride
  %index3 = mul i64 %i3, %stride
  %address0 = getelementptr i32, ptr %array, i64 %index0
  %address1 = getelementptr i32, ptr %array, i64 %index1
  %address2 = getelementptr i32, ptr %array, i64 %index2
  %address3 = getelementptr i32, ptr %array, i64 %index3
  store i32 0, ptr %address0
  store i32 0, ptr %address1
  store i32 0, ptr %address2
  store i32 0, ptr %address3
  %next = add i64 %i0, 4
  %end = icmp eq i64 %next, %count
  br i1 %end, label %done, label %loop
done:
  ret void
}
; cpu: rv64gc rv64gc_zba_zbb
; ir: phi ptr
; asm-not: mul
