; `getelementptr` on vectors, with a vector as its base, as an index, and as both.
; status: 73
%pair = type { i8, [3 x i32] }
@pairs = global [2 x %pair] [%pair { i8 1, [3 x i32] [i32 2, i32 3, i32 4] }, %pair { i8 5, [3 x i32] [i32 6, i32 7, i32 8] }]

define i32 @pick(ptr %base, <2 x i8> %rows, <2 x i64> %columns) noinline {
  %rows.at = getelementptr %pair, ptr %base, <2 x i8> %rows
  %arrays = getelementptr inbounds %pair, <2 x ptr> %rows.at, i64 0, <2 x i32> <i32 1, i32 1>
  %places = getelementptr i32, <2 x ptr> %arrays, <2 x i64> %columns
  %first.at = extractelement <2 x ptr> %places, i32 0
  %second.at = extractelement <2 x ptr> %places, i32 1
  %first = load i32, ptr %first.at
  %second = load i32, ptr %second.at
  %tens = mul i32 %second, 10
  %both = add i32 %tens, %first
  ret i32 %both
}

define i32 @main() {
  %second = getelementptr %pair, ptr @pairs, i64 1
  %result = call i32 @pick(ptr %second, <2 x i8> <i8 -1, i8 0>, <2 x i64> <i64 1, i64 1>)
  ret i32 %result
}
