#include "go_asm.h"
#include "textflag.h"

DATA  feed<>(SB)/1, $10
GLOBL feed<>(SB), RODATA|NOPTR, $1
DATA  blank<>(SB)/1, $32
GLOBL blank<>(SB), RODATA|NOPTR, $1

// MATCH sets R to a bit for each of the bytes in Y3 and Y4 that equals those of Y.
#define MATCH(Y, R) \
	VPCMPEQB  Y, Y3, Y5; \
	VPCMPEQB  Y, Y4, Y6; \
	VPMOVMSKB Y5, R;     \
	VPMOVMSKB Y6, DX;    \
	SHLQ      $32, DX;   \
	ORQ       DX, R

// NEXT clears the lowest bit of AX, and stores its place as the End of one
// Span and, plus one, as the Start of the next.
#define NEXT(OFFSET) \
	TZCNTQ AX, DX;           \
	IMUL3L $0x10001, DX, DX; \
	ADDL   R13, DX;          \
	MOVL   DX, OFFSET(CX);   \
	BLSRQ  AX, AX

// func splitLine(spans []Span, text []byte, at int, delimiter, quote byte) (fields, quotes int)
TEXT ·splitLine(SB), NOSPLIT, $0-80
	MOVQ         spans_base+0(FP), DI
	MOVQ         spans_len+8(FP), R9
	MOVQ         text_base+24(FP), SI
	MOVQ         text_len+32(FP), R8
	MOVQ         at+48(FP), BX
	VPBROADCASTB feed<>(SB), Y0
	VPBROADCASTB delimiter+56(FP), Y1
	VPBROADCASTB quote+57(FP), Y2
	SUBQ         $64, R8                 // the last place to read from
	SUBQ         $const_spanSlack, R9    // the most fields that leave room for more
	XORL         R10, R10                // fields
	XORL         R11, R11                // quote marks
	MOVW         BX, Span_Start(DI)

chunk:
	CMPQ    BX, R8
	JGT     none
	CMPQ    R10, R9
	JGT     none
	VMOVDQU (SI)(BX*1), Y3
	VMOVDQU 32(SI)(BX*1), Y4
	MATCH(Y0, R12)
	MATCH(Y1, AX)
	MATCH(Y2, CX)
	BLSIQ   R12, R12                     // the line feed, if it is here
	LEAQ    -1(R12), R13
	ANDQ    R13, AX
	ANDQ    R13, CX
	MOVQ    CX, DX
	ORQ     R11, DX
	JZ      list

	// A carry-less product with all ones has a bit for each byte after an odd number of marks.
	VMOVQ      CX, X5
	VPCMPEQB   X6, X6, X6
	VPCLMULQDQ $0, X6, X5, X5
	VMOVQ      X5, DX
	BTL        $0, R11
	SBBQ       R13, R13
	XORQ       R13, DX
	ANDNQ      AX, DX, AX
	POPCNTQ    CX, CX
	ADDQ       CX, R11

list:
	ORQ     R12, AX
	LEAQ    Span_End(DI)(R10*4), CX
	POPCNTQ AX, DX
	ADDQ    DX, R10
	IMUL3L  $0x10001, BX, R13
	ADDL    $0x10000, R13

	// Listing a few too many costs less than a mispredicted branch.
six:
	NEXT(0)
	NEXT(4)
	NEXT(8)
	NEXT(12)
	NEXT(16)
	NEXT(20)
	LEAQ  24(CX), CX
	JNZ   six
	ADDQ  $64, BX
	TESTQ R12, R12
	JZ    chunk

done:
	VZEROUPPER
	MOVQ R10, fields+64(FP)
	MOVQ R11, quotes+72(FP)
	RET

none:
	XORL R10, R10
	JMP  done

// func countLines(text *[countedBytes + 1]byte, delimiter, quote byte) (lines int, plain bool)
TEXT ·countLines(SB), NOSPLIT, $0-25
	MOVQ         text+0(FP), SI
	LEAQ         const_countedBytes(SI), DI
	VPBROADCASTB feed<>(SB), Y0
	VPBROADCASTB delimiter+8(FP), Y1
	VPBROADCASTB quote+9(FP), Y2
	VPBROADCASTB blank<>(SB), Y3
	VPXOR        Y4, Y4, Y4             // doubts
	XORL         BX, BX

loop:
	PREFETCHT0 2048(SI)
	VMOVDQU    (SI), Y5
	VMOVDQU    1(SI), Y6
	VPCMPEQB   Y0, Y5, Y7
	VPCMPEQB   Y2, Y5, Y5
	VPANDN     Y5, Y7, Y5
	VPOR       Y5, Y4, Y4
	VPCMPEQB   Y1, Y6, Y5
	VPMINUB    Y3, Y6, Y8
	VPCMPEQB   Y8, Y6, Y6
	VPOR       Y6, Y5, Y5
	VPAND      Y7, Y5, Y5
	VPOR       Y5, Y4, Y4
	VPMOVMSKB  Y7, AX
	POPCNTL    AX, AX
	ADDQ       AX, BX
	ADDQ       $32, SI
	CMPQ       SI, DI
	JCS        loop
	VPTEST     Y4, Y4
	SETEQ      plain+24(FP)
	MOVQ       BX, lines+16(FP)
	VZEROUPPER
	RET
