; What clang 14 writes: typed pointers, casts between them, and constant expressions that later versions dropped.
; stdout: 7 20 1 9

%struct.node = type { %struct.node*, i32 (i32)*, [2 x i16] }

@format = private unnamed_addr constant [13 x i8] c"%d %d %d %d\0A\00", align 1
@node = dso_local global %struct.node { %struct.node* @node, i32 (i32)* @twice, [2 x i16] [i16 3, i16 7] }, align 8
@last = global i8* bitcast (i16* getelementptr inbounds (%struct.node, %struct.node* @node, i32 0, i32 2, i64 1) to i8*)
@size = constant i32 add (i32 ptrtoint (i64* getelementptr (i64, i64* null, i32 1) to i32), i32 1)

declare i32 @printf(i8* nocapture readonly, ...)

define internal i32 @twice(i32 %0) readnone {
  %2 = shl i32 %0, 1
  ret i32 %2
}

define i32 @main() {
  %1 = load i16*, i16** bitcast (i8** @last to i16**), align 8
  %2 = load i16, i16* %1
  %3 = sext i16 %2 to i32
  %4 = getelementptr %struct.node, %struct.node* @node, i64 0, i32 1
  %5 = bitcast i32 (i32)** %4 to i8**
  %6 = load i8*, i8** %5
  %7 = bitcast i8* %6 to i32 (i32)*
  %8 = call i32 %7(i32 10)
  %9 = load i32, i32* @size
  %10 = call i32 (i8*, ...) @printf(i8* getelementptr inbounds ([13 x i8], [13 x i8]* @format, i64 0, i64 0), i32 %3, i32 %8, i32 zext (i1 icmp ne (%struct.node* @node, %struct.node* null) to i32), i32 %9)
  ret i32 0
}
