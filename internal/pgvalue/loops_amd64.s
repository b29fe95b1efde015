#include "go_asm.h"
#include "textflag.h"

// All four loops go over a column's rows in the same way, with these registers.
#define TEXTS  SI  // column.text
#define SLOTS  DI  // column.data
#define SPAN   R8  // the row's record.Span
#define STRIDE R9
#define ENDS   R10 // column.ends
#define ROW    R11
#define LEFT   R12
#define FROM   AX  // the value's place in TEXTS
#define SIZE   BX
#define TO     DX  // its place in SLOTS

#define BEGIN \
	MOVQ column_text(R13), TEXTS;    \
	MOVQ column_data(R13), SLOTS;    \
	MOVQ column_stride(R13), STRIDE; \
	MOVQ column_ends(R13), ENDS;     \
	MOVQ column_rows(R13), ROW;      \
	SHLQ $2, STRIDE;                 \
	MOVQ STRIDE, SPAN;               \
	IMULQ ROW, SPAN;                 \
	ADDQ column_spans(R13), SPAN;    \
	XORL LEFT, LEFT

// EACH steps back a row, or goes to done. A jump to leave passes the row over.
#define EACH \
	JMP     next;                   \
leave:                              \
	BTSQ    ROW, LEFT;              \
next:                               \
	DECQ    ROW;                    \
	JLT     done;                   \
	SUBQ    STRIDE, SPAN;           \
	MOVWLZX (SPAN), FROM;           \
	MOVWLZX 2(SPAN), SIZE;          \
	SUBL    FROM, SIZE;             \
	MOVL    (ENDS)(ROW*4), TO

// FILL repeats four bytes over a vector.
#define FILL(VALUE, X) \
	MOVL         $VALUE, AX; \
	VMOVD        AX, X;      \
	VPBROADCASTD X, X

#define DIGIT_CONSTANTS \
	FILL(0x30303030, X8);  \
	FILL(0x09090909, X9);  \
	FILL(0x010a010a, X10); \
	FILL(0x00010064, X11)

// FOURS turns the digits in X0 into four numbers of 32 bits. It leaves the row if a byte exceeds that of X9.
#define FOURS \
	VPSUBUSB   X9, X0, X1;  \
	VPTEST     X1, X1;      \
	JNZ        leave;       \
	VPMADDUBSW X10, X0, X0; \
	VPMADDWD   X11, X0, X0

// func textLoop(c *column, limit int) (left uint64)
TEXT ·textLoop(SB), NOSPLIT, $0-24
	MOVQ c+0(FP), R13
	BEGIN
	MOVQ limit+8(FP), R13
	EACH
	LEAQ   -1(SIZE), CX
	CMPQ   CX, R13
	JCC    leave
	LEAL   4(TO)(SIZE*1), CX
	MOVL   CX, (ENDS)(ROW*4)
	MOVL   SIZE, CX
	BSWAPL CX
	MOVL   CX, (SLOTS)(TO*1)

copy:
	VMOVDQU (TEXTS)(FROM*1), Y0
	VMOVDQU 32(TEXTS)(FROM*1), Y1
	VMOVDQU Y0, 4(SLOTS)(TO*1)
	VMOVDQU Y1, 36(SLOTS)(TO*1)
	SUBL    $64, SIZE
	JLE     next
	ADDL    $64, FROM
	ADDL    $64, TO
	JMP     copy

done:
	VZEROUPPER
	MOVQ LEFT, left+16(FP)
	RET

// The 16 bytes from rightwards<>+n on move n bytes to a vector's end, with zeros before them.
DATA  rightwards<>+0(SB)/8, $0x8080808080808080
DATA  rightwards<>+8(SB)/8, $0x8080808080808080
DATA  rightwards<>+16(SB)/8, $0x0706050403020100
DATA  rightwards<>+24(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL rightwards<>(SB), RODATA|NOPTR, $32

// func integerLoop(c *column, size, digits int) (left uint64)
TEXT ·integerLoop(SB), NOSPLIT, $0-32
	MOVQ   c+0(FP), R13
	BEGIN
	DIGIT_CONSTANTS
	FILL(0x00012710, X12)
	LEAQ   rightwards<>(SB), R13
	MOVQ   size+8(FP), R14
	IMUL3L $-8, R14, CX         // shifts the value's bytes to the top
	MOVL   R14, AX
	BSWAPL AX
	VMOVD  AX, X13
	EACH
	DECL      SIZE
	CMPQ      SIZE, digits+16(FP)
	JCC       leave
	VPXOR     (TEXTS)(FROM*1), X8, X0
	VPSHUFB   1(R13)(SIZE*1), X0, X0
	FOURS
	VPACKUSDW X0, X0, X0
	VPMADDWD  X12, X0, X0
	VMOVQ     X0, AX
	MOVL      AX, BX
	SHRQ      $32, AX
	IMUL3Q    $100000000, BX, BX
	ADDQ      BX, AX
	SHLQ      CX, AX
	BSWAPQ    AX
	VMOVD     X13, (SLOTS)(TO*1)
	MOVQ      AX, 4(SLOTS)(TO*1)
	LEAL      4(TO)(R14*1), TO
	MOVL      TO, (ENDS)(ROW*4)
	JMP       next

done:
	MOVQ LEFT, left+24(FP)
	RET

// func numericLoop(c *column, plan *numericPlan) (left uint64)
TEXT ·numericLoop(SB), NOSPLIT, $0-24
	MOVQ    c+0(FP), R13
	BEGIN
	DIGIT_CONSTANTS
	VPXOR   X12, X12, X12
	MOVQ    plan+8(FP), R13
	MOVQ    numericPlan_tail(R13), R14
	INCQ    R14
	MOVBLZX numericPlan_point(R13), CX
	EACH
	SUBQ      R14, SIZE                 // the digits before the point, less one
	CMPQ      SIZE, numericPlan_wholeDigits(R13)
	JCC       leave
	ADDQ      TEXTS, FROM
	CMPL      R14, $1
	JEQ       digits
	CMPB      1(FROM)(SIZE*1), CX
	JNE       leave

digits:
	VPXOR     (FROM), X8, X0
	SHLL      $4, SIZE
	VPSHUFB   numericPlan_spread(R13)(SIZE*1), X0, X0
	FOURS
	VPCMPEQD  X12, X0, X1
	VMOVMSKPS X1, AX
	IMUL3L    $numericForm__size, AX, AX
	VMOVDQU   (numericPlan_forms+numericForm_head)(R13)(AX*1), X1
	VPSHUFB   (numericPlan_forms+numericForm_pick)(R13)(AX*1), X0, X0
	VMOVDQU   X1, (SLOTS)(TO*1)
	VMOVQ     X0, (4+const_numericHeader)(SLOTS)(TO*1)
	ADDL      (numericPlan_forms+numericForm_size)(R13)(AX*1), TO
	MOVL      TO, (ENDS)(ROW*4)
	JMP       next

done:
	MOVQ LEFT, left+16(FP)
	RET

// A date's characters are XORed with "0000-00-00" and laid out as YYYY, 00MM,
// 00DD and the two hyphens, which must have become zeros.
DATA  date<>+0(SB)/8, $"0000-00-"
DATA  date<>+8(SB)/8, $0x3030
DATA  date<>+16(SB)/8, $0x0605808003020100
DATA  date<>+24(SB)/8, $0x8080070409088080
DATA  date<>+32(SB)/8, $0x0909090909090909
DATA  date<>+40(SB)/8, $0x09090909
GLOBL date<>(SB), RODATA|NOPTR, $48

// func dateLoop(c *column, months *monthTable) (left uint64)
TEXT ·dateLoop(SB), NOSPLIT, $0-24
	MOVQ    c+0(FP), R13
	BEGIN
	DIGIT_CONSTANTS
	VMOVDQU date<>+0(SB), X8
	VMOVDQU date<>+16(SB), X12
	VMOVDQU date<>+32(SB), X9
	MOVQ    months+8(FP), R13
	EACH
	CMPL    SIZE, $10
	JNE     leave
	VPXOR   (TEXTS)(FROM*1), X8, X0
	VPSHUFB X12, X0, X0
	FOURS
	VMOVD   X0, AX
	VPEXTRD $1, X0, BX
	VPEXTRD $2, X0, CX
	SUBL    $const_firstTableYear, AX
	CMPL    AX, $const_tableYears
	JCC     leave
	DECL    BX
	CMPL    BX, $12
	JCC     leave
	LEAL    (AX)(AX*2), AX
	LEAL    (BX)(AX*4), AX
	SUBL    $1, CX
	JCS     leave
	ADDL    (R13)(AX*4), CX
	CMPL    CX, 4(R13)(AX*4)
	JGE     leave
	BSWAPL  CX
	MOVL    $0x04000000, (SLOTS)(TO*1)
	MOVL    CX, 4(SLOTS)(TO*1)
	ADDL    $8, TO
	MOVL    TO, (ENDS)(ROW*4)
	JMP     next

done:
	MOVQ LEFT, left+16(FP)
	RET
