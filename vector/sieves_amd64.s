#include "go_asm.h"
#include "textflag.h"
#include "rows.h"

// DIFFER gathers in X1 the bits in which the i-th frame's start differs from the pattern in X0.
#define DIFFER(i) \
	MOVL  (Vector_Start+4*i)(DI)(BX*4), AX \
	VPXOR (R8)(AX*1), X0, X2               \
	VPOR  X2, X1, X1

DATA dstAndType<>+0(SB)/8, $0x0000ffffffffffff
DATA dstAndType<>+8(SB)/8, $0x0000ffff00000000
GLOBL dstAndType<>(SB), RODATA|NOPTR, $16

// func sieveEthernet(v *Vector, rows []Row, left *[Size]Row, pattern *[16]byte, next *[Size]uint16, edge uint16) int
TEXT ·sieveEthernet(SB), NOSPLIT, $0-72
	MOVQ         v+0(FP), DI
	MOVQ         rows_base+8(FP), SI
	MOVQ         rows_len+16(FP), CX
	MOVQ         left+32(FP), R9
	MOVQ         pattern+40(FP), AX
	MOVQ         next+48(FP), R11
	MOVQ         Vector_memory(DI), R8
	XORL         R10, R10
	VMOVDQU      (AX), X0
	VMOVDQU      dstAndType<>(SB), X3
	MOVWLZX      edge+56(FP), AX
	VMOVD        AX, X4
	VPBROADCASTW X4, X4
	SPLAT(const_EthernetLen, X5, Y5)

group:
	GROUP(rest, leave)
	VPXOR X1, X1, X1
	DIFFER(0)
	DIFFER(1)
	DIFFER(2)
	DIFFER(3)
	DIFFER(4)
	DIFFER(5)
	DIFFER(6)
	DIFFER(7)
	VPTEST X3, X1
	JNZ    leave

	VPADDD    Vector_Start(DI)(BX*4), Y5, Y1 // L3
	VMOVDQU   Vector_End(DI)(BX*4), Y2
	VPSUBD    Y1, Y2, Y2
	VMOVMSKPS Y2, AX                         // negative if the frame ends before it
	TESTL     AX, AX
	JNZ       leave
	VMOVDQU   Y1, Vector_L3(DI)(BX*4)
	VMOVDQU   X4, (R11)(BX*2)
	ADVANCE
	JMP       group

	END_GROUPS
	MOVQ R10, ret+64(FP)
	VZEROUPPER
	RET

// HEADERS loads the IP headers of rows i and i+4 into the two halves of a pair of registers.
#define HEADERS(i, x, y, xTail, yTail) \
	MOVL        (Vector_L3+4*i)(DI)(BX*4), AX    \
	MOVL        (Vector_L3+4*i+16)(DI)(BX*4), DX \
	VMOVDQU     (R8)(AX*1), x                    \
	VINSERTI128 $1, (R8)(DX*1), y, y             \
	VMOVDQU     16(R8)(AX*1), xTail              \
	VINSERTI128 $1, 16(R8)(DX*1), yTail, yTail

// lengths shuffles the big-endian length in word 0 into a number.
DATA lengths<>+0(SB)/8, $0x8080060780800203
DATA lengths<>+8(SB)/8, $0x80800e0f80800a0b
GLOBL lengths<>(SB), RODATA|NOPTR, $16

// func sieveIP4(v *Vector, rows []Row, left *[Size]Row) int
TEXT ·sieveIP4(SB), NOSPLIT, $0-48
	MOVQ           v+0(FP), DI
	MOVQ           rows_base+8(FP), SI
	MOVQ           rows_len+16(FP), CX
	MOVQ           left+32(FP), R9
	MOVQ           Vector_memory(DI), R8
	XORL           R10, R10
	MOVQ           EVERY_BYTE(const_LinkGroup), R11
	VBROADCASTI128 lengths<>(SB), Y8
	SPLAT(0x0d090501, X9, Y9) // shuffles the protocols together
	SPLAT(0xff, X10, Y10)
	SPLAT(0x45, X11, Y11)
	SPLAT(0xffbf0000, X12, Y12) // the fragment word, but for "don't fragment"
	SPLAT(const_IP4Len, X13, Y13)
	SPLAT(223, X14, Y14)

group:
	GROUP(rest, leave)
	TESTQ R11, Vector_Flags(DI)(BX*1)
	JNZ   leave

	// Transpose, so that Y0 to Y4 each hold one word of all eight headers.
	HEADERS(0, X0, Y0, X4, Y4)
	HEADERS(1, X1, Y1, X5, Y5)
	HEADERS(2, X2, Y2, X6, Y6)
	HEADERS(3, X3, Y3, X7, Y7)
	VPUNPCKLDQ  Y5, Y4, Y4
	VPUNPCKLDQ  Y7, Y6, Y6
	VPUNPCKLQDQ Y6, Y4, Y4
	VPUNPCKLDQ  Y1, Y0, Y5
	VPUNPCKLDQ  Y3, Y2, Y6
	VPUNPCKHDQ  Y1, Y0, Y7
	VPUNPCKHDQ  Y3, Y2, Y3
	VPUNPCKLQDQ Y6, Y5, Y0
	VPUNPCKHQDQ Y6, Y5, Y1
	VPUNPCKLQDQ Y3, Y7, Y2
	VPUNPCKHQDQ Y3, Y7, Y3

	// The checksum: Y5 adds the words' high halves, and Y4 the whole words, which gives the low ones.
	VPSRLD $16, Y4, Y5
	VPSRLD $16, Y0, Y6
	VPSRLD $16, Y1, Y7
	VPADDD Y6, Y5, Y5
	VPADDD Y7, Y5, Y5
	VPSRLD $16, Y2, Y6
	VPSRLD $16, Y3, Y7
	VPADDD Y6, Y5, Y5
	VPADDD Y7, Y5, Y5
	VPADDD Y0, Y4, Y4
	VPADDD Y1, Y4, Y4
	VPADDD Y2, Y4, Y4
	VPADDD Y3, Y4, Y4
	VPSLLD $16, Y5, Y6
	VPSUBD Y6, Y4, Y4
	VPADDD Y5, Y4, Y4
	VPSLLD $16, Y4, Y5
	VPADDD Y5, Y4, Y4  // its top half is the folded sum

	// Y4 gathers whatever is wrong, starting with any zero in that.
	VPCMPEQD Y5, Y5, Y5
	VPXOR    Y5, Y4, Y4
	VPSRLD   $16, Y4, Y4
	VPAND    Y10, Y0, Y6 // version and header length
	VPXOR    Y11, Y6, Y6
	VPOR     Y6, Y4, Y4
	VPAND    Y12, Y1, Y6 // fragments
	VPOR     Y6, Y4, Y4

	VPAND    Y10, Y3, Y3 // the source's first byte
	VPCMPGTD Y14, Y3, Y6
	VPOR     Y6, Y4, Y4
	VPSRLD   $1, Y10, Y6 // 127
	VPCMPEQD Y6, Y3, Y6
	VPOR     Y6, Y4, Y4
	VPXOR    Y7, Y7, Y7
	VPCMPEQD Y7, Y3, Y6
	VPOR     Y6, Y4, Y4

	VPSHUFB  Y8, Y0, Y0 // the length
	VPCMPGTD Y0, Y13, Y6
	VPOR     Y6, Y4, Y4
	VMOVDQU  Vector_L3(DI)(BX*4), Y1
	VMOVDQU  Vector_End(DI)(BX*4), Y6
	VPSUBD   Y1, Y6, Y6
	VPCMPGTD Y6, Y0, Y6
	VPOR     Y6, Y4, Y4
	VPTEST   Y4, Y4
	JNZ      leave

	VPADDD       Y1, Y0, Y0
	VPADDD       Y1, Y13, Y1
	VMOVDQU      Y0, Vector_End(DI)(BX*4)
	VMOVDQU      Y7, Vector_Cut(DI)(BX*4)
	VMOVDQU      Y1, Vector_L4(DI)(BX*4)
	VPSHUFB      Y9, Y2, Y2
	VEXTRACTI128 $1, Y2, X3
	VPUNPCKLDQ   X3, X2, X2
	VMOVQ        X2, Vector_Proto(DI)(BX*1)
	ADVANCE
	JMP          group

	END_GROUPS
	MOVQ R10, ret+40(FP)
	VZEROUPPER
	RET

// func tallyGroups(v *Vector, rows []Row, column *[Size]uint16, value uint16) (n int, bytes uint64)
TEXT ·tallyGroups(SB), NOSPLIT, $0-64
	MOVQ         v+0(FP), DI
	MOVQ         rows_base+8(FP), SI
	MOVQ         rows_len+16(FP), CX
	MOVQ         column+32(FP), R11
	MOVWLZX      value+40(FP), AX
	VMOVD        AX, X0
	VPBROADCASTW X0, X0
	VPXOR        Y1, Y1, Y1

group:
	GROUP(done, done)
	VPXOR  (R11)(BX*2), X0, X2
	VPTEST X2, X2
	JNZ    done
	VPADDD Vector_End(DI)(BX*4), Y1, Y1
	VPADDD Vector_Cut(DI)(BX*4), Y1, Y1
	VPSUBD Vector_Start(DI)(BX*4), Y1, Y1
	ADVANCE
	JMP    group

done:
	SUBQ         rows_base+8(FP), SI
	MOVQ         SI, n+48(FP)
	VEXTRACTI128 $1, Y1, X2
	VPADDD       X2, X1, X1
	VPMOVZXDQ    X1, Y1
	VEXTRACTI128 $1, Y1, X2
	VPADDQ       X2, X1, X1
	VPSHUFD      $0x4e, X1, X2
	VPADDQ       X2, X1, X1
	VMOVQ        X1, bytes+56(FP)
	VZEROUPPER
	RET

// LEAVING sets each word of X1 whose interface in X0 is neither the first nor the last.
#define LEAVING \
	VPADDW   X0, X6, X1 \
	VPMINUW  X1, X7, X2 \
	VPCMPEQW X1, X2, X1

#define LEAVING_SETUP \
	VPCMPEQW X6, X6, X6 \
	SPLAT(((const_MaxInterfaces-3)*0x10001), X7, Y7)

#define OUT(i) \
	MOVL    (Vector_Hop+4*i)(DI)(BX*4), AX \
	VPINSRW $i, (R9)(AX*2), X0, X0

// func outGroups(v *Vector, rows []Row, byHop []Interface) int
TEXT ·outGroups(SB), NOSPLIT, $0-64
	MOVQ v+0(FP), DI
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	MOVQ byHop_base+32(FP), R9
	LEAVING_SETUP

group:
	GROUP(done, done)
	VPXOR   X0, X0, X0
	OUT(0)
	OUT(1)
	OUT(2)
	OUT(3)
	OUT(4)
	OUT(5)
	OUT(6)
	OUT(7)
	LEAVING
	VPTEST  X6, X1
	JCC     done
	VMOVDQU X0, Vector_Out(DI)(BX*2)
	ADVANCE
	JMP     group

done:
	SUBQ rows_base+8(FP), SI
	MOVQ SI, ret+56(FP)
	VZEROUPPER
	RET

// func passGroups(v *Vector, rows []Row, allowed *[Size]Interface, next *[Size]uint16) int
TEXT ·passGroups(SB), NOSPLIT, $0-56
	MOVQ  v+0(FP), DI
	MOVQ  rows_base+8(FP), SI
	MOVQ  rows_len+16(FP), CX
	MOVQ  allowed+32(FP), R9
	MOVQ  next+40(FP), R10
	LEAVING_SETUP
	SPLAT((const_Six*0x10001), X5, Y5)
	VPXOR Y4, Y4, Y4

group:
	GROUP(done, done)
	VMOVDQU   Vector_Out(DI)(BX*2), X0
	LEAVING
	VPCMPEQW  (R9)(BX*2), X0, X0
	VPAND     X0, X1, X1
	VPTEST    X6, X1
	JCC       done
	VPMOVZXBW Vector_Flags(DI)(BX*1), X0
	VPAND     X5, X0, X0
	VMOVDQU   X0, (R10)(BX*2)
	VMOVDQU   Y4, Vector_Arg(DI)(BX*4)
	ADVANCE
	JMP       group

done:
	SUBQ rows_base+8(FP), SI
	MOVQ SI, ret+48(FP)
	VZEROUPPER
	RET
